"""The four rules: commits were merged and kept, paths exist, done claims are backed, commits touched their files."""

import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from qualify.base.config import read_text
from qualify.base.text import one_line
from qualify.inspection.audit.citations import Commit, File, citations
from qualify.inspection.audit.claims import claims, is_backed, tells_of_done_work
from qualify.inspection.audit.document import SUFFIXES, Passage, parse
from qualify.inspection.audit.links import Link, anchors, folded, links
from qualify.inspection.audit.repository import Change, Repository, within
from qualify.inspection.audit.result import Flaw, Result


@dataclass
class _Cited:
    """A passage's citations, less those that turned out to be other words."""

    document: str
    commits: dict[Commit, tuple[str, str]]  # As `Repository.resolve` answered.
    present: dict[File, list[str]] = field(default_factory=dict)  # With each path that it may mean.
    absent: dict[File, list[str]] = field(default_factory=dict)
    links: dict[Link, bool] = field(default_factory=dict)  # With whether its file exists.
    artifact: bool = False  # It names a file that the repository doesn't answer for.


def judge(documents: dict[Path, list[Passage]], repository: Repository, result: Result) -> None:
    claimed = {document: claims(passages) for document, passages in documents.items()}
    done = {part for found in claimed.values() for parts in found.values() for part in parts}
    cited = _look_up(documents, done, repository)
    changes = repository.changes(
        full for found in cited.values() if found.present or found.absent for _, full in found.commits.values() if full
    )
    unmerged = repository.unmerged(full for found in cited.values() for _, full in found.commits.values() if full)
    abandoned = repository.abandoned(unmerged)
    anchors_in = cache(lambda path: anchors(documents.get(path) or parse(read_text(path))))
    for document, passages in documents.items():
        findings: list[Flaw] = []
        for passage in passages:
            found = cited[passage]
            is_done = passage in done or tells_of_done_work(passage)
            astray = unmerged if is_done else abandoned
            findings += [*_commits(found, repository), *_merges(found, astray, abandoned, repository)]
            findings += _reverts(found, unmerged, repository) if is_done else []
            findings += [*_paths(found, changes), *_links(found, repository, anchors_in)]
            findings += _touches(found, changes, repository)
            result.checked.commits += len(found.commits)
            result.checked.paths += len(found.present) + len(found.absent) + sum(bool(to.path) for to in found.links)
        for claim, parts in claimed[document].items():
            result.checked.claims += 1
            if not any(_has_evidence(part, cited[part]) for part in parts):
                subject = one_line(" | ".join(cell.text for cell in claim.cells if cell.text), 80)
                message = f'"{subject}" is marked done, but cites no evidence and gives no reason'
                findings.append(Flaw(str(document), claim.line, "claim", "fail", message))
        result.checked.documents += 1
        result.findings += sorted(dict.fromkeys(findings), key=lambda finding: finding.line)


def _look_up(documents: dict[Path, list[Passage]], done: set[Passage], repository: Repository) -> dict[Passage, _Cited]:
    words = {p: list(citations(p, claimed=p in done)) for passages in documents.values() for p in passages}
    objects = repository.resolve(word.name for found in words.values() for word in found if isinstance(word, Commit))
    cited = {}
    for document, passages in documents.items():
        folder = os.path.relpath(document.resolve().parent, repository.root)
        for passage in passages:
            commits = {w: objects[w.name] for w in words[passage] if isinstance(w, Commit)}
            found = cited[passage] = _Cited(str(document), {c: o for c, o in commits.items() if _is_commit(c, o[0])})
            found.links = {link: repository.exists(link.path) for link in links(passage, folder, repository)}
            for word in words[passage]:
                if isinstance(word, File):
                    _place(word, folder, found, repository, strict=bool(found.commits) or passage in done)
    missing = [path for found in cited.values() for paths in found.absent.values() for path in paths]
    missing += [link.path for found in cited.values() for link, exists in found.links.items() if not exists]
    foreign = repository.foreign(missing)
    for found in cited.values():
        ours = {file: paths for file, paths in found.absent.items() if foreign.isdisjoint(paths)}
        found.artifact, found.absent = ours != found.absent, ours
        found.links = {link: exists for link, exists in found.links.items() if link.path not in foreign}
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


def _merges(found: _Cited, astray: set[str], abandoned: set[str], repository: Repository) -> Iterator[Flaw]:
    for commit, (_, full) in found.commits.items():
        if full not in astray:
            continue
        where = (found.document, commit.line)
        if repository.shallow:
            message = f"this shallow clone can't show that commit {commit.name} was merged (try git fetch --unshallow)"
            yield Flaw(*where, "commit", "unknown", message)
        elif full in abandoned:
            message = f"commit {commit.name} is on no branch or tag: it was dropped, stashed or rewritten"
            yield Flaw(*where, "commit", "fail", message)
        else:
            yield Flaw(*where, "commit", "fail", f"commit {commit.name} is not merged into what is checked out")


def _reverts(found: _Cited, unmerged: set[str], repository: Repository) -> Iterator[Flaw]:
    """A passage that cites the revert too hides nothing."""
    cited = {full for _, full in found.commits.values()}
    for commit, (_, full) in found.commits.items():
        if not full or full in unmerged:
            continue
        if (revert := repository.reverted.get(full)) and revert not in cited:
            message = f"commit {commit.name} was reverted by {revert[:7]}"
            yield Flaw(found.document, commit.line, "commit", "fail", message)


def _paths(found: _Cited, changes: dict[str, Change]) -> Iterator[Flaw]:
    broken = {link.written for link, exists in found.links.items() if not exists}  # Each is a finding already.
    for file, paths in found.absent.items():
        removed = [name for _, full in found.commits.values() if full for name in changes[full].removed]
        if unquote(file.link) not in broken and not any(within(path, removed) for path in paths):
            yield Flaw(found.document, file.line, "path", "fail", f"{file.written} does not exist")


def _links(found: _Cited, repository: Repository, anchors_in: Callable[[Path], set[str]]) -> Iterator[Flaw]:
    for link, exists in found.links.items():
        where, target = (found.document, link.line), repository.root / link.path if link.path else Path(found.document)
        if not exists:
            lacking = "no such file" if link.path == link.written else f"no {link.path}"
            yield Flaw(*where, "path", "fail", f"the link to {link.written} is broken: there is {lacking}")
        elif link.anchor and _is_document(target) and folded(link.anchor) not in anchors_in(target):
            yield Flaw(*where, "path", "fail", f"the link to {link.written} is broken: there is no such heading")


def _is_document(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and os.path.isfile(path)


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


def _has_evidence(passage: Passage, found: _Cited) -> bool:
    """A false citation counts here, because it is a finding of its own."""
    return bool(found.commits or found.present or found.absent or found.artifact) or is_backed(passage)
