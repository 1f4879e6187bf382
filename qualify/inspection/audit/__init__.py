"""Status documents held against the git repository that they describe."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from qualify.base.config import read_text
from qualify.base.errors import UsageError
from qualify.inspection.audit.document import SUFFIXES, parse
from qualify.inspection.audit.judge import judge
from qualify.inspection.audit.repository import Repository, root_of
from qualify.inspection.audit.result import Result


def run(paths: Iterable[Path]) -> Result:
    roots: dict[Path, Path] = {}
    repositories: dict[Path, Repository] = {}
    documents: dict[Path, dict[Path, Path]] = {}  # By root, then by real path, so that none is read twice.
    for path in paths:
        folder = _folder_of(path)
        root = roots[folder] = roots.get(folder) or root_of(folder)
        repository = repositories[root] = repositories.get(root) or Repository(root)
        for document in _documents(path, repository):
            documents.setdefault(root, {}).setdefault(document.resolve(), document)
    result = Result()
    for root, found in documents.items():
        judge({path: parse(read_text(path)) for path in found.values()}, repositories[root], result)
    return result


def _folder_of(path: Path) -> Path:
    if os.path.isdir(path):
        return path.resolve()
    if not os.path.exists(path):
        raise UsageError(f"can't find {path}")
    if not os.path.isfile(path) or path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path} is not a Markdown file (.md, .markdown) or a folder")
    return path.resolve().parent


def _documents(path: Path, repository: Repository) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    folder = path.resolve()
    for name in sorted(name for name in repository.files if name.lower().endswith(SUFFIXES)):
        file = repository.root / name
        if file.is_relative_to(folder) and os.path.isfile(file) and file.resolve().is_relative_to(repository.root):
            yield path / file.relative_to(folder)
