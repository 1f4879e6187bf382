"""Fingerprints of the system under test. One is taken at each end of a run, whose result is void if they differ."""

import hashlib
import os
import shutil
import stat
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import psutil

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.evidence import FILE_NAME
from qualify.run.stale_builds import describe_stale_build

OWN_CODE = "qualify's own code"
_PACKAGE = Path(__file__).resolve().parents[1]
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".jar")
_LIBRARIES = (".so", ".dylib", ".node", ".class")
_IGNORED_FOLDERS = (".git", "__pycache__", ".pytest_cache")
_MOST_REMEMBERED_FILES = 20_000  # About 10 MiB of digests. Past that, a file is read again.


def command_files(label: str, argv: Sequence[str], folder: Path = Path()) -> dict[str, Path]:
    """Return a command's program and its script, by label. Other arguments may be files that it writes."""
    program = shutil.which(str(folder / argv[0]) if os.sep in argv[0] else argv[0])
    scripts = [folder / word for word in argv[1:] if word.endswith(SCRIPTS) and os.path.isfile(folder / word)]
    if list(argv[1:2]) == ["-m"] and argv[2:]:
        module = folder / argv[2].replace(".", os.sep)
        scripts = [path for path in (Path(f"{module}.py"), module / "__main__.py") if os.path.isfile(path)]
    files = [Path(program)] if program else []
    return {f"{label} {path}": path for path in [*files, *scripts[:1]]}


def _inode(info: os.stat_result) -> tuple[int, int]:
    """Return what identifies a file under any of its names."""
    return info.st_ino, info.st_dev


@lru_cache(_MOST_REMEMBERED_FILES)
def _content_digest(path: str, version: tuple[int, ...]) -> str:
    """Return a digest of a file's content. It is read again only when `version`, taken from its inode, changes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _may_be_in_a_checkout(folder: Path) -> bool:
    """Whether git could find a repository from this folder. If it can't, there is no need to start it."""
    return "GIT_DIR" in os.environ or any(os.path.lexists(each / ".git") for each in (folder, *folder.parents))


class SystemWatcher:
    """Takes fingerprints of a job's inputs, the watched paths and processes, the checkout and qualify's own code."""

    def __init__(
        self, inputs: Mapping[str, Path], paths: Sequence[Path | str], pids: Sequence[int | str], own: Sequence[Path]
    ) -> None:
        self._paths = [Path(path).absolute() for path in paths]
        self._files = {label: path.absolute() for label, path in inputs.items()}
        self._files |= {f"watched path {given}": path for given, path in zip(paths, self._paths, strict=True)}
        self._pids = [str(pid) for pid in pids]
        self._own = tuple(os.path.realpath(path) for path in own)  # Files that the run itself writes.
        self._own_names = ("-journal", *(path.name for path in own))  # Resolving every path would be slow.
        self._folder = Path.cwd()
        self._processes: dict[int, psutil.Process] = {}
        self._output_inodes = set()
        for descriptor in (1, 2):  # A file that our own output is redirected to.
            with suppress(OSError):
                self._output_inodes.add(_inode(os.fstat(descriptor)))
        for given, path in zip(paths, self._paths, strict=True):
            if not os.path.exists(path):
                raise UsageError(f"--watch {given}: there is no such file or folder")
        for pid in self._pids:
            if self._living_process(pid) is None:
                raise UsageError(f"--watch-pid {pid}: it is neither a running process nor a pid file of one")

    def take(self, timeout_s: float = 60) -> dict[str, str]:
        """Return the present state of each watched thing, by its label. The timeout bounds the calls to git."""
        found = {label: self._fingerprint_path(path) for label, path in {**self._files, OWN_CODE: _PACKAGE}.items()}
        for pid in self._pids:
            process = self._living_process(pid)
            found[f"watched process {pid}"] = f"{process.pid}:{process.create_time():.0f}" if process else "gone"
        return found | self._git_state(self._folder, timeout_s)

    def stale_builds(self) -> list[str]:
        """Say which watched processes started before their code was last written."""
        watched = [path.resolve() for path in self._paths]
        pid_files = {(self._folder / pid).resolve() for pid in self._pids}
        stale = []
        for pid in self._pids:
            with suppress(psutil.Error, OSError):
                if process := self._living_process(pid):
                    files = [file for file in self._build_of(process, watched) if file not in pid_files]
                    stale += describe_stale_build(process, files)
        return stale

    def _build_of(self, process: psutil.Process, watched: list[Path]) -> list[Path]:
        """Return the files that a process is taken to have loaded when it started."""
        try:
            cwd, argv = Path(process.cwd()), [process.exe(), *process.cmdline()[1:]]
        except psutil.AccessDenied:  # Another user's process is taken to have been started from here.
            cwd, argv = self._folder, process.cmdline() or [process.name()]
        files = {path.resolve() for path in command_files("", argv, cwd).values()}
        named = {Path(os.path.realpath(cwd / word)) for word in argv[:8]}
        named_files = {path for path in named if os.path.isfile(path) and any(map(path.is_relative_to, watched))}
        files |= named_files or set(filter(Path.is_file, watched))  # One that names no watched file may run any.
        for folder in filter(Path.is_dir, watched):
            runs_beside_it = cwd != cwd.parent and (folder.is_relative_to(cwd) or cwd.is_relative_to(folder))
            if runs_beside_it or any(path.is_relative_to(folder) for path in named):
                files |= {Path(file) for file in self._walk(folder) if file.endswith((*SCRIPTS, *_LIBRARIES))}
        return sorted(files)

    def _living_process(self, pid_or_file: str) -> psutil.Process | None:
        """Return the process that a pid or a pid file names, if it is running."""
        with suppress(psutil.Error, OSError, ValueError, IndexError, OverflowError):
            text = pid_or_file if pid_or_file.isdecimal() else (self._folder / pid_or_file).read_text().split()[0]
            pid = int(text)
            if pid not in self._processes or not self._processes[pid].is_running():
                self._processes[pid] = psutil.Process(pid)
            if self._processes[pid].status() != psutil.STATUS_ZOMBIE:
                return self._processes[pid]
        return None

    def _fingerprint_path(self, path: Path) -> str:
        """Return `CONTENT@TIMES`, two digests of a file or a folder.

        They are apart so that history can ignore the times, which differ between any two checkouts.
        """
        files = sorted(self._walk(path)) if os.path.isdir(path) else [str(path)]
        states = [(file.removeprefix(str(path)), *state) for file in files if (state := self._file_state(file))]
        contents = [(name, digest) for name, digest, _ in states]
        times = [(name, modified_ns) for name, _, modified_ns in states]
        return f"{jsonio.digest(contents)[:16]}@{jsonio.digest(times)[:8]}"

    def _walk(self, top: Path) -> Iterator[str]:
        """Yield the files under a folder. Links are followed once, and runs' directories are left out."""
        seen = set()
        for folder, folders, files in os.walk(top, followlinks=True):
            with suppress(OSError):
                info = os.stat(folder)
                is_a_run = FILE_NAME in files and stat.S_IMODE(info.st_mode) == 0o700  # This one, or a neighbour.
                if is_a_run or _inode(info) in seen:
                    folders.clear()
                    continue
                seen.add(_inode(info))
            folders[:] = sorted(name for name in folders if name not in _IGNORED_FOLDERS)
            yield from (os.path.join(folder, name) for name in files if name != ".gitignore")

    def _file_state(self, path: str) -> tuple[str, int] | None:
        """Return a file's digest and modification time, or None for one that the run itself writes."""
        try:
            if path.endswith(self._own_names) and os.path.realpath(path).removesuffix("-journal") in self._own:
                return None
            info = os.stat(path)
            if _inode(info) in self._output_inodes:
                return None
            if not stat.S_ISREG(info.st_mode):
                return "special", info.st_mtime_ns
            version = (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
            return _content_digest(path, version), info.st_mtime_ns
        except OSError as error:
            return str(error.strerror), 0

    def _git_state(self, folder: Path, timeout_s: float) -> dict[str, str]:
        """Return the checkout's commit, and a digest of each tracked file or submodule that differs from it."""

        def git(*arguments: str) -> str:
            command = ["git", "--no-optional-locks", *arguments]
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=timeout_s / 2, check=True)
            return os.fsdecode(done.stdout)

        if not _may_be_in_a_checkout(folder):
            return {}
        try:
            top, head = git("rev-parse", "--show-toplevel", "HEAD").splitlines()
            changed = git("diff", "HEAD", "--name-only", "--no-renames", "--no-relative", "-z", "--").split("\0")[:-1]
        except subprocess.TimeoutExpired:
            return {"git HEAD": f"not read in time ({time.time()})"}
        except (OSError, ValueError, subprocess.CalledProcessError):
            return {}  # No git, no repository, or no commit yet.
        found = {"git HEAD": head}
        for name in changed:
            if Path(top, name, ".git").exists():
                found[f"submodule {name}"] = jsonio.digest(self._git_state(Path(top, name), timeout_s / 2))[:16]
            elif state := self._file_state(os.path.join(top, name)):
                found[f"tracked file {name}"] = state[0][:16]
        return found


@cache
def own_code_digest() -> str:
    """Return a digest of the content of qualify's own package."""
    return SystemWatcher({}, (), (), ())._fingerprint_path(_PACKAGE).partition("@")[0]
