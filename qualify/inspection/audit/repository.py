"""Questions for git, asked in batches. Text from documents travels on stdin only, so it can't become an option."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from qualify.base.errors import UsageError

# A hook exports these, and they would point git at the hook's repository instead of the document's.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_LOG = ("log", "-z", "--name-status", "--no-show-signature", "--no-color", "--no-notes", "--ignore-submodules=none")
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})\b")


@dataclass
class Change:
    """What a commit changed. For a merge, that is what it brought into its first parent."""

    has_parent: bool
    touched: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)


def _git(folder: Path, *arguments: str, stdin: str = "", accept: tuple[int, ...] = (0,)) -> str:
    """Run git in a folder, and return its output. An exit code that is not in `accept` is a UsageError."""
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATORS}
    environment["GIT_ALLOW_PROTOCOL"] = ""  # A partial clone would fetch whatever it lacks.
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments], input=os.fsencode(stdin), capture_output=True, env=environment
        )
    except OSError as error:
        raise UsageError(f"can't run git: {error.strerror}") from None
    if done.returncode not in accept:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise UsageError(f"can't read a git repository at {folder}: {cause}")
    return os.fsdecode(done.stdout)


def root_of(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()


def any_within(path: str, names: Iterable[str]) -> bool:
    """Whether any of the names is this file, or lies in this folder."""
    return any(name == path or name.startswith(f"{path}/") for name in names)


class Repository:
    """A git repository's files and history. What several questions need is asked of git once."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def shallow(self) -> bool:
        return _git(self.root, "rev-parse", "--is-shallow-repository").strip() == "true"

    @cached_property
    def _listing(self) -> list[str]:
        """Every file that is not ignored, each after git's one-letter status and a space."""
        return _git(self.root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard").split("\0")[:-1]

    @cached_property
    def files(self) -> set[str]:
        return {entry[2:] for entry in self._listing}

    @cached_property
    def _sparse(self) -> set[str]:
        """The files and folders that a sparse checkout leaves off the disk."""
        files = (PurePosixPath(entry[2:]) for entry in self._listing if entry[0] == "S")
        return {str(path) for file in files for path in (file, *file.parents)}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for file in self.files:
            found.setdefault(file.rpartition("/")[2], []).append(file)
        return found

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path) or path in self._sparse

    def named(self, name: str) -> list[str]:
        """Return the paths of the files with this name, in any folder."""
        return [path for path in self._by_name.get(name, ()) if self.exists(path)]

    def not_ours(self, paths: Iterable[str]) -> set[str]:
        """Return the paths that the repository can't vouch for: ignored, in a submodule or beyond a symbolic link."""
        paths = {path for path in paths if path.partition("/")[0] != ".." and "\0" not in path}
        beyond = {path for path in paths if any(map(self._is_boundary, PurePosixPath(path).parents))}
        # Git can't tell that a missing path is a folder, so ask about a child too. A trailing slash won't do: a blank
        # line in a CRLF ignore file matches it.
        probes = {f"./{path}": path for path in paths - beyond}
        probes |= {f"{probe}/_": path for probe, path in probes.items() if not PurePosixPath(path).suffix}
        if not (asked := "".join(f"{probe}\0" for probe in probes)):
            return beyond
        ignored = _git(self.root, "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, accept=(0, 1))
        return beyond | {probes[probe] for probe in ignored.split("\0") if probe in probes}

    def _is_boundary(self, path: PurePosixPath) -> bool:
        """Whether a folder is a symbolic link or a submodule."""
        return os.path.islink(self.root / path) or (str(path) in self.files and os.path.isdir(self.root / path))

    def resolve(self, names: Iterable[str]) -> dict[str, tuple[str, str]]:
        """Look up hex names.

        Each gets ("commit", its full id), or else "missing", "ambiguous" or another object's type, with an empty id.
        """
        if not (names := sorted(set(names))):
            return {}
        asked = "".join(f"{name}^{{commit}}\n{name}\n" for name in names)
        answers = [line.split() for line in _git(self.root, "cat-file", "--batch-check", stdin=asked).splitlines()]
        return {
            name: ("commit", peeled[0]) if peeled[1] == "commit" else (plain[1], "")
            for name, peeled, plain in zip(names, answers[::2], answers[1::2], strict=True)
        }

    def unmerged(self, commits: Iterable[str]) -> set[str]:
        """Return the commits that are not in the history of what is checked out."""
        return self._outside(commits, "HEAD")

    def abandoned(self, commits: Iterable[str]) -> set[str]:
        """Return the commits that no clone would get: only a reflog or a stash holds them, or nothing does."""
        return self._outside(commits, "HEAD", "--branches", "--tags", "--remotes")

    def _outside(self, commits: Iterable[str], *tips: str) -> set[str]:
        if not (commits := set(commits)):
            return set()
        asked = "".join(f"{commit}\n" for commit in commits)
        listed = _git(self.root, "rev-list", "--ignore-missing", "--stdin", "--not", *tips, "--", stdin=asked)
        return commits.intersection(listed.split())

    @cached_property
    def reverted(self) -> dict[str, str]:
        """Each commit that stays undone in what is checked out, and the commit whose message says that it undid it."""
        options = ("-z", "--no-show-signature", "--topo-order", "--format=%H %B", "--grep=This reverts commit")
        logged = _git(self.root, "log", *options, "HEAD", "--").split("\0")
        reverts = [(entry.partition(" ")[0], entry, name) for entry in logged for name in _REVERTS.findall(entry)]
        objects = self.resolve(name for _, _, name in reverts)
        undone: dict[str, str] = {}
        for revert, message, name in reverts:  # Newest first, since a revert may itself be reverted.
            if revert in undone or not (commit := objects[name][1]):
                continue
            undone[commit] = revert
            if kept := re.search(r"reversing\s+changes made to ([0-9a-f]{7,64})\b", message):  # It undid a merge.
                brought = _git(self.root, "rev-list", "--ignore-missing", "--stdin", stdin=f"{commit}\n^{kept[1]}\n")
                undone |= dict.fromkeys(brought.split(), revert)
        return undone

    def changes(self, commits: Iterable[str]) -> dict[str, Change]:
        """Return what each of the commits changed."""
        if not (asked := "".join(f"{commit}\n" for commit in set(commits))):
            return {}
        options = ("--no-walk", "--stdin", "--root", "--diff-merges=first-parent", "--no-renames", "--format=%H %P")
        changes, change = {}, Change(False)
        for word in (words := self._log(*options, stdin=asked)):
            if " " in word:
                commit, *parents = word.split()
                change = changes[commit] = Change(bool(parents))
            elif status := word.strip():
                change.touched.add(path := next(words))
                if status == "D":
                    change.removed.add(path)
        return changes

    def later_names(self, paths: Iterable[str]) -> set[str]:
        """Return the paths, and every name that they were given afterwards."""
        found = set(paths)
        for old, new in self._renames:
            if old in found:
                found.add(new)
        return found

    @cached_property
    def _renames(self) -> list[tuple[str, str]]:
        """Each rename's old and new path, oldest first.

        This walks all history, so it is asked for only when a commit seems to miss its file.
        """
        options = ("--diff-filter=R", "--topo-order", "--reverse", "--format=")
        try:
            words = self._log("-M", *options)
        except UsageError:  # A partial clone lacks the contents to compare.
            words = self._log("-M100%", *options)
        return [(next(words), next(words)) for word in words if word.strip()]

    def _log(self, *options: str, stdin: str = "") -> Iterator[str]:
        return iter(_git(self.root, *_LOG, *options, "--", stdin=stdin).split("\0"))
