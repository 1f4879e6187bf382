"""The four rules: commits resolve, paths exist, done claims are backed, and commits touched their files."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from qualify.base.text import one_line
from qualify.tools.audit.citations import Commit, File, citations
from qualify.tools.audit.claims import is_backed, is_checked_item, is_done_row
from qualify.tools.audit.document import Passage
from qualify.tools.audit.repository import Change, Repository, within
from qualify.tools.audit.result import Flaw, Result


@dataclass
class _Cited:
    """A passage's citations, less those that turned out to be other words."""

    document: str
    commits: dict[Commit, tuple[str, str]]  # As `Repository.resolve` answered.
    present: dict[File, list[str]] = field(default_factory=dict)  # With each path that it may mean.
    absent: dict[File, list[str]] = field(default_factory=dict)
    artifact: bool = False  # It names a file that the repository doesn't answer for.


def judge(documents: dict[Path, list[Passage]], repository: Repository, result: Result) -> None:
    cited = _look_up(documents, repository)
    changes = repository.changes(
        full for found in cited.values() if found.present or found.absent for _, full in found.commits.values() if full
    )
    for passages in documents.values():
        findings: list[Flaw] = []
        for passage in passages:
            found = cited[passage]
            findings += [*_commits(found, repository), *_paths(found, changes), *_touches(found, changes, repository)]
            result.checked.commits += len(found.commits)
            result.checked.paths += len(found.present) + len(found.absent)
        for claim in _claims(passages, cited):
            result.checked.claims += 1
            if not any(_has_evidence(part, cited[part]) for part in (claim, *claim.nested)):
                subject = one_line(" | ".join(cell.text for cell in claim.cells if cell.text), 80)
                message = f'"{subject}" is marked done, but cites no evidence and gives no reason'
                findings.append(Flaw(cited[claim].document, claim.line, "claim", "fail", message))
        result.checked.documents += 1
        result.findings += sorted(dict.fromkeys(findings), key=lambda finding: finding.line)


def _look_up(documents: dict[Path, list[Passage]], repository: Repository) -> dict[Passage, _Cited]:
    words = {passage: list(citations(passage)) for passages in documents.values() for passage in passages}
    objects = repository.resolve(word.name for found in words.values() for word in found if isinstance(word, Commit))
    cited = {}
    for document, passages in documents.items():
        folder = os.path.relpath(document.resolve().parent, repository.root)
        for passage in passages:
            commits = {w: objects[w.name] for w in words[passage] if isinstance(w, Commit)}
            found = cited[passage] = _Cited(str(document), {c: o for c, o in commits.items() if _is_commit(c, o[0])})
            for word in words[passage]:
                if isinstance(word, File):
                    _place(word, folder, found, repository, strict=bool(found.commits) or is_done_row(passage))
    foreign = repository.foreign(p for found in cited.values() for paths in found.absent.values() for p in paths)
    for found in cited.values():
        ours = {file: paths for file, paths in found.absent.items() if foreign.isdisjoint(paths)}
        found.artifact, found.absent = ours != found.absent, ours
    return cited


def _is_commit(commit: Commit, kind: str) -> bool:
    return kind == "commit" or (commit.expected and (commit.announced or kind in ("missing", "ambiguous")))


def _place(file: File, folder: str, found: _Cited, repository: Repository, *, strict: bool) -> None:
    """A lone name such as `report.html` is often a program's output, so it must exist only where `strict`."""
    bare = "/" not in file.name.rstrip("/")
    if bare and not file.typed and "." not in file.name and not file.name.isupper():
        return  # A word such as `tests`, even if a folder has that name.
    meanings = [posixpath.normpath(posixpath.join(base, file.name)) for base in (".", folder)]
    paths = [path for path in meanings if path.partition("/")[0] not in (".", "..", ".git")]
    if present := [path for path in paths if repository.exists(path)] or (bare and repository.named(file.name)):
        found.present[file] = present
    elif paths and " " not in file.name:
        top = file.name.partition("/")[0]
        rooted = top not in (".", "..") and any(os.path.isdir(repository.root / base / top) for base in (".", folder))
        if (file.typed and strict) if bare else (file.typed or rooted):
            found.absent[file] = paths


def _commits(found: _Cited, repository: Repository) -> Iterator[Flaw]:
    for commit, (kind, _) in found.commits.items():
        where = (found.document, commit.line)
        if kind == "ambiguous":
            yield Flaw(*where, "commit", "unknown", f"{commit.name} is ambiguous: cite more digits")
        elif kind == "missing" and repository.shallow:
            message = f"commit {commit.name} is not in this shallow clone (try git fetch --unshallow)"
            yield Flaw(*where, "commit", "unknown", message)
        elif kind != "commit":
            yield Flaw(*where, "commit", "fail", f"{commit.name} is not a commit in this repository")


def _paths(found: _Cited, changes: dict[str, Change]) -> Iterator[Flaw]:
    for file, paths in found.absent.items():
        removed = [name for _, full in found.commits.values() if full for name in changes[full].removed]
        if not any(within(path, removed) for path in paths):
            yield Flaw(found.document, file.line, "path", "fail", f"{file.name} does not exist")


def _touches(found: _Cited, changes: dict[str, Change], repository: Repository) -> Iterator[Flaw]:
    """One file is enough: a row often names a change, and beside it an older test that covers it."""
    for commit, (_, full) in found.commits.items():
        files = [file for file in found.present if file.sentence == commit.sentence]
        if not full or not files or commit.moment:
            continue
        change, where = changes[full], (found.document, commit.line)
        names = " or ".join(dict.fromkeys(file.name for file in files))
        cited = (found.present | found.absent).items()
        paths = [path for file, meanings in cited if file.sentence == commit.sentence for path in meanings]
        if not change.has_parent and repository.shallow:
            message = f"this shallow clone ends at {commit.name}, so it can't show whether that touched {names}"
            yield Flaw(*where, "touch", "unknown", message)
        elif not any(within(path, change.touched) for path in paths):
            renamed = repository.later_names(change.touched)
            if not any(within(path, renamed) for path in paths):
                yield Flaw(*where, "touch", "fail", f"commit {commit.name} did not touch {names}")


def _claims(passages: list[Passage], cited: dict[Passage, _Cited]) -> list[Passage]:
    """Most task lists are plain checklists. One whose checked items cite commits is a record of work."""
    items = {passage for passage in passages if is_checked_item(passage)}
    records = {item.list_line for item in items if cited[item].commits}
    return [p for p in passages if is_done_row(p) or (p in items and p.list_line in records)]


def _has_evidence(passage: Passage, found: _Cited) -> bool:
    """A false citation counts here, because it is a finding of its own."""
    return bool(found.commits or found.present or found.absent or found.artifact) or is_backed(passage)
