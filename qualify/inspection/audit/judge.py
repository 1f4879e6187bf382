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
from qualify.inspection.audit.citations import CitedCommit, CitedFile, citations
from qualify.inspection.audit.claims import claims, is_backed, tells_of_done_work
from qualify.inspection.audit.document import SUFFIXES, Passage, parse
from qualify.inspection.audit.links import Link, anchor_key, anchors, links
from qualify.inspection.audit.repository import Change, Repository, any_within
from qualify.inspection.audit.result import AuditResult, Flaw


@dataclass
class _Cited:
    """What one passage cites, as the repository resolved it. Words that turned out to be no citation are left out."""

    document: str
    commits: dict[CitedCommit, tuple[str, str]]  # As `Repository.resolve` answered.
    present: dict[CitedFile, list[str]] = field(default_factory=dict)  # With each path that it may mean.
    absent: dict[CitedFile, list[str]] = field(default_factory=dict)
    links: dict[Link, bool] = field(default_factory=dict)  # With whether its file exists.
    names_an_artifact: bool = False  # It names a file that the repository doesn't answer for.


def judge(documents: dict[Path, list[Passage]], repository: Repository, result: AuditResult) -> None:
    """Check one repository's documents, and add their flaws and counts to `result`."""
    claimed = {document: claims(passages) for document, passages in documents.items()}
    done = {part for found in claimed.values() for parts in found.values() for part in parts}
    cited = _look_up(documents, done, repository)
    changes = repository.changes(
        commit_id
        for found in cited.values()
        if found.present or found.absent
        for _, commit_id in found.commits.values()
        if commit_id
    )
    unmerged = repository.unmerged(
        commit_id for found in cited.values() for _, commit_id in found.commits.values() if commit_id
    )
    abandoned = repository.abandoned(unmerged)
    anchors_in = cache(lambda path: anchors(documents.get(path) or parse(read_text(path))))
    for document, passages in documents.items():
        findings: list[Flaw] = []
        for passage in passages:
            found = cited[passage]
            is_done = passage in done or tells_of_done_work(passage)
            astray = unmerged if is_done else abandoned  # Open work may be on a branch, but it must still exist.
            findings += [
                *_unresolved_commits(found, repository),
                *_unmerged_commits(found, astray, abandoned, repository),
            ]
            if is_done:
                findings += _reverted_commits(found, unmerged, repository)
            findings += [*_missing_paths(found, changes), *_broken_links(found, repository, anchors_in)]
            findings += _untouched_files(found, changes, repository)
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
    """Resolve every passage's citations, with as few calls to git as can be."""
    words = {p: list(citations(p, claimed=p in done)) for passages in documents.values() for p in passages}
    objects = repository.resolve(
        word.name for found in words.values() for word in found if isinstance(word, CitedCommit)
    )
    cited = {}
    for document, passages in documents.items():
        folder = os.path.relpath(document.resolve().parent, repository.root)
        for passage in passages:
            commits = {w: objects[w.name] for w in words[passage] if isinstance(w, CitedCommit)}
            found = cited[passage] = _Cited(str(document), {c: o for c, o in commits.items() if _is_commit(c, o[0])})
            found.links = {link: repository.exists(link.path) for link in links(passage, folder, repository)}
            for word in words[passage]:
                if isinstance(word, CitedFile):
                    _look_up_file(word, folder, found, repository, strict=bool(found.commits) or passage in done)
    missing = [path for found in cited.values() for paths in found.absent.values() for path in paths]
    missing += [link.path for found in cited.values() for link, exists in found.links.items() if not exists]
    not_ours = repository.not_ours(missing)
    for found in cited.values():
        ours = {file: paths for file, paths in found.absent.items() if not_ours.isdisjoint(paths)}
        found.names_an_artifact = ours != found.absent
        found.absent = ours
        found.links = {link: exists for link, exists in found.links.items() if link.path not in not_ours}
    return cited


def _is_commit(commit: CitedCommit, kind: str) -> bool:
    """Whether a hex word is to be judged as a commit, given the kind of object that git found for it."""
    return kind == "commit" or (commit.must_resolve and (commit.is_called_a_commit or kind in ("missing", "ambiguous")))


def _look_up_file(file: CitedFile, folder: str, found: _Cited, repository: Repository, *, strict: bool) -> None:
    """Add a cited file to `found` as present or absent, unless it is probably no path.

    A lone name such as `report.html` is often a program's output, so it must exist only where `strict`.
    """
    bare = "/" not in file.name.rstrip("/")
    if bare and not file.looks_like_a_file and "." not in file.name and not file.name.isupper():
        return  # A word such as `tests`, even if a folder has that name.
    meanings = [posixpath.normpath(posixpath.join(base, file.name)) for base in (".", folder)]
    paths = [path for path in meanings if path.partition("/")[0] not in (".", "..", ".git")]
    present = [path for path in paths if repository.exists(path)]
    if bare and not present:
        present = repository.named(file.name)
    if present:
        found.present[file] = present
    elif paths and " " not in file.name:
        top = file.name.partition("/")[0]
        rooted = top not in (".", "..") and any(os.path.isdir(repository.root / base / top) for base in (".", folder))
        if (file.looks_like_a_file and strict) if bare else (file.looks_like_a_file or rooted):
            found.absent[file] = paths


def _unresolved_commits(found: _Cited, repository: Repository) -> Iterator[Flaw]:
    for commit, (kind, _) in found.commits.items():
        where = (found.document, commit.line)
        if kind == "ambiguous":
            yield Flaw(*where, "commit", "unknown", f"{commit.name} is ambiguous: cite more digits")
        elif kind == "missing" and repository.shallow:
            message = f"commit {commit.name} is not in this shallow clone (try git fetch --unshallow)"
            yield Flaw(*where, "commit", "unknown", message)
        elif kind != "commit":
            yield Flaw(*where, "commit", "fail", f"{commit.name} is not a commit in this repository")


def _unmerged_commits(found: _Cited, astray: set[str], abandoned: set[str], repository: Repository) -> Iterator[Flaw]:
    for commit, (_, commit_id) in found.commits.items():
        if commit_id not in astray:
            continue
        where = (found.document, commit.line)
        if repository.shallow:
            message = f"this shallow clone can't show that commit {commit.name} was merged (try git fetch --unshallow)"
            yield Flaw(*where, "commit", "unknown", message)
        elif commit_id in abandoned:
            message = f"commit {commit.name} is on no branch or tag: it was dropped, stashed or rewritten"
            yield Flaw(*where, "commit", "fail", message)
        else:
            yield Flaw(*where, "commit", "fail", f"commit {commit.name} is not merged into what is checked out")


def _reverted_commits(found: _Cited, unmerged: set[str], repository: Repository) -> Iterator[Flaw]:
    """Find cited commits that were undone. A passage that cites the revert too hides nothing."""
    cited = {commit_id for _, commit_id in found.commits.values()}
    for commit, (_, commit_id) in found.commits.items():
        if not commit_id or commit_id in unmerged:
            continue
        if (revert := repository.reverted.get(commit_id)) and revert not in cited:
            message = f"commit {commit.name} was reverted by {revert[:7]}"
            yield Flaw(found.document, commit.line, "commit", "fail", message)


def _missing_paths(found: _Cited, changes: dict[str, Change]) -> Iterator[Flaw]:
    """Find cited paths that don't exist, unless a commit that the passage cites removed them."""
    broken = {link.written for link, exists in found.links.items() if not exists}  # Each is a finding already.
    for file, paths in found.absent.items():
        removed = [name for _, commit_id in found.commits.values() if commit_id for name in changes[commit_id].removed]
        if unquote(file.link) not in broken and not any(any_within(path, removed) for path in paths):
            yield Flaw(found.document, file.line, "path", "fail", f"{file.written} does not exist")


def _broken_links(found: _Cited, repository: Repository, anchors_in: Callable[[Path], set[str]]) -> Iterator[Flaw]:
    for link, exists in found.links.items():
        where, target = (found.document, link.line), repository.root / link.path if link.path else Path(found.document)
        if not exists:
            lacking = "no such file" if link.path == link.written else f"no {link.path}"
            yield Flaw(*where, "path", "fail", f"the link to {link.written} is broken: there is {lacking}")
        elif link.anchor and _is_document(target) and anchor_key(link.anchor) not in anchors_in(target):
            yield Flaw(*where, "path", "fail", f"the link to {link.written} is broken: there is no such heading")


def _is_document(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and os.path.isfile(path)


def _untouched_files(found: _Cited, changes: dict[str, Change], repository: Repository) -> Iterator[Flaw]:
    """Find commits that touched none of the files that their sentence names.

    One file is enough: a row often names a change, and beside it an older test that covers it.
    """
    for commit, (_, commit_id) in found.commits.items():
        files = [file for file in found.present if file.sentence == commit.sentence]
        if not commit_id or not files or commit.is_a_moment:
            continue
        change, where = changes[commit_id], (found.document, commit.line)
        names = " or ".join(dict.fromkeys(file.name for file in files))
        cited = (found.present | found.absent).items()
        paths = [path for file, meanings in cited if file.sentence == commit.sentence for path in meanings]
        if not change.has_parent and repository.shallow:
            message = f"this shallow clone ends at {commit.name}, so it can't show whether that touched {names}"
            yield Flaw(*where, "touch", "unknown", message)
        elif not any(any_within(path, change.touched) for path in paths):
            renamed = repository.later_names(change.touched)
            if not any(any_within(path, renamed) for path in paths):
                yield Flaw(*where, "touch", "fail", f"commit {commit.name} did not touch {names}")


def _has_evidence(passage: Passage, found: _Cited) -> bool:
    """Whether a passage cites anything. A false citation counts here, because it is a finding of its own."""
    return bool(found.commits or found.present or found.absent or found.names_an_artifact) or is_backed(passage)
