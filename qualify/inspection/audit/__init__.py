"""`qualify audit`: check status documents against the git repository that they describe."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from qualify.base.config import read_text
from qualify.base.errors import UsageError
from qualify.inspection.audit.document import SUFFIXES, parse
from qualify.inspection.audit.judge import judge
from qualify.inspection.audit.repository import Repository, root_of
from qualify.inspection.audit.result import AuditResult


def run(paths: Iterable[Path]) -> AuditResult:
    """Audit Markdown files, or folders of them, each against the repository that it is in."""
    roots: dict[Path, Path] = {}
    repositories: dict[Path, Repository] = {}
    documents: dict[Path, dict[Path, Path]] = {}  # By root, then by real path, so that none is read twice.
    for path in paths:
        folder = _folder_of(path)
        if folder not in roots:
            roots[folder] = root_of(folder)
        root = roots[folder]
        repository = repositories.setdefault(root, Repository(root))
        for document in _documents(path, repository):
            documents.setdefault(root, {}).setdefault(document.resolve(), document)
    result = AuditResult()
    for root, found in documents.items():
        judge({path: parse(read_text(path)) for path in found.values()}, repositories[root], result)
    return result


def _folder_of(path: Path) -> Path:
    """Return the folder itself, or a document's folder. Any other path is refused."""
    if os.path.isdir(path):
        return path.resolve()
    if not os.path.exists(path):
        raise UsageError(f"can't find {path}")
    if not os.path.isfile(path) or path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path} is not a Markdown file (.md, .markdown) or a folder")
    return path.resolve().parent


def _documents(path: Path, repository: Repository) -> Iterator[Path]:
    """Yield the file itself, or the Markdown files below a folder that git does not ignore."""
    if not path.is_dir():
        yield path
        return
    folder = path.resolve()
    for name in sorted(name for name in repository.files if name.lower().endswith(SUFFIXES)):
        file = repository.root / name
        if file.is_relative_to(folder) and os.path.isfile(file) and file.resolve().is_relative_to(repository.root):
            yield path / file.relative_to(folder)
