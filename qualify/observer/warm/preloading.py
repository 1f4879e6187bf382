"""Importing a crew's libraries ahead, and finding the first that would make a fork differ from a cold run."""

import atexit
import ctypes
import gc
import io
import os
import random
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from glob import glob
from importlib import import_module
from typing import Any

from ..wanted import is_installed, is_users_own
from .files import FileWatch
from .home import MARK_PREFIX, WarmRun, open_descriptors
from .learning import Imported, file_of
from .stand_ins import EnvironmentWatch

_PATCH_WHAT_COMES_LATER = ("gevent", "eventlet")
_FOR_QUALIFY_ALONE = (MARK_PREFIX, "QUALIFY_REHEARSAL")  # A library reads these only as it copies every variable.


class Unsafe(Exception):
    """From this step on, libraries must be imported in each run."""

    def __init__(self, step: int, why: str) -> None:
        super().__init__(why)
        self.step = step


def libraries_in(imports: list[Imported], run: WarmRun) -> list[Imported]:
    """Return the modules that are installed, less those of the crew itself and those that hold its tools."""
    own = _own_packages()
    return [
        each
        for each in imports
        if is_installed(each.file) and each.name.partition(".")[0] not in own and each.name not in run.tool_modules
    ]


def _own_packages() -> set[str]:
    """Return the package that `python -m` runs, and those that were installed from a folder or a repository."""
    own = set()
    if sys.argv[0] == "-m":
        own.add(sys.orig_argv[-len(sys.argv)].removeprefix("-m").partition(".")[0])
    for folder in filter(lambda each: is_installed(each + os.sep), sys.path):
        for origin in glob("*.dist-info/direct_url.json", root_dir=folder):
            with suppress(OSError), open(os.path.join(folder, origin)) as file:
                if "archive_info" not in file.read():
                    with open(os.path.join(folder, os.path.dirname(origin), "RECORD")) as record:
                        own |= {line.split(",")[0].split("/")[0].removesuffix(".py") for line in record}
    return own


class Libraries:
    """The libraries that this process has imported, and what each fork must renew in them."""

    def __init__(self, libraries: list[Imported], every_import: list[Imported], run: WarmRun) -> None:
        """Import them, or raise Unsafe."""
        self._watch = EnvironmentWatch(run.fresh)
        self._files = FileWatch()
        self._unseeded: list[random.Random] = []
        self._cold_files = {each.name: each.file for each in every_import}
        self._off_limits = {*run.tool_modules, *_PATCH_WHAT_COMES_LATER}
        self._own_packages = _own_packages()
        self._known = set(sys.modules)
        self._descriptors = open_descriptors()
        self._libraries = libraries
        atexit.register(self._spare_the_teardown)  # Before any other, so that it runs last.
        gc.disable()
        self._import_all()
        self._kept, elsewhere = self._watch.kept()
        if elsewhere:
            raise self._unsafe(min(elsewhere), f"keeps {elsewhere[min(elsewhere)]} when it is imported")
        self._changes = self._watch.changes()
        gc.freeze()  # A fork that scanned these objects would copy all of their memory.
        gc.enable()

    def _import_all(self) -> None:
        usual_seed = random.Random.seed

        def seed(generator: random.Random, a: Any = None, *more: Any, **keywords: Any) -> None:
            if a is None:
                self._unseeded.append(generator)
            usual_seed(generator, a, *more, **keywords)

        random.Random.seed = seed  # type: ignore[method-assign, assignment]
        with self._watch.watching(), self._files.watching():
            for step, library in enumerate(self._libraries):
                if library.name in sys.modules:
                    continue
                self._watch.step = step
                self._watch.read_in_this_step.clear()
                try:
                    import_module(library.name)
                except BaseException as error:
                    raise self._unsafe(step, f"raised {type(error).__name__} when it was imported by itself") from None
                if why := self._side_effect(library):
                    raise self._unsafe(step, why)
        random.Random.seed = usual_seed  # type: ignore[method-assign]

    def _unsafe(self, step: int, why: str) -> Unsafe:
        return Unsafe(step, f"{self._libraries[step].name.partition('.')[0]} {why}")

    def _side_effect(self, library: Imported) -> str:
        """Say what the last import did that a fork would share or lack."""
        if changed := sorted(library.changed_before & self._watch.read_in_this_step):
            return f"reads {changed[0]}, which the crew sets before it imports that"
        new = sys.modules.keys() - self._known
        self._known |= new
        for name in new:
            file = file_of(name, sys.modules[name])
            if (
                name in self._off_limits
                or name.partition(".")[0] in self._own_packages
                or (file and is_users_own(file))
            ):
                return f"loads {name}, which must be new in each run"
            if self._cold_files.get(name, file) != file:
                return f"gets another {name} than it does in the crew"
        if threading.active_count() > 1 or _has_native_threads():
            return "starts a thread when it is imported"
        if open_descriptors() != self._descriptors:
            return "keeps a file or a connection open when it is imported"
        if _has_children():
            return "starts a process when it is imported"
        if self._files.keeps_a_temporary_folder():
            return "makes a temporary folder when it is imported"
        sys.stdout.flush()
        return "prints when it is imported" if os.fstat(1).st_size else ""

    def _spare_the_teardown(self) -> None:
        """As a fork exits, keep Python from taking its libraries apart, which would take longer than the run did.

        The crew's own modules are still cleared, and what a library has left unwritten is written.
        """
        for each in gc.get_objects():  # Only those that were made since the fork.
            if issubclass(type(each), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
                with suppress(OSError, ValueError):
                    each.flush()
        # Python clears the modules that it finds alive. It can't collect the others, which frozen objects may hold.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(sys.modules.values())))
        for library in self._libraries:
            sys.modules.pop(library.name, None)

    def objection_to(self, variables: Mapping[str, str], tool_modules: list[str]) -> str:
        """Say why a run with this environment can't be forked from here, if it can't."""
        if loaded := next((name for name in tool_modules if name in sys.modules), None):
            return f"{loaded} has a tool, and was imported ahead for another case"
        if changed := self._files.changed():
            return f"a library reads {os.path.basename(changed)} when it is imported, and that file has changed"
        watch = self._watch
        for name in sorted(watch.read):
            then, now = watch.at_start.get(name), variables.get(name)
            if then != now and not (name in watch.fresh and now) and not name.startswith(_FOR_QUALIFY_ALONE):
                return f"a library reads {name} when it is imported, and that differs from run to run"
        return ""

    def renew(self, variables: Mapping[str, str]) -> None:
        """In a fork, take on a run's environment and get random states of its own."""
        os.environ.clear()
        os.environ.update(variables)
        for name, value in self._changes.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        for kept in self._kept:
            kept.names[kept.name] = variables[kept.variable]
        for generator in self._unseeded:
            generator.seed()
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()


def _has_children() -> bool:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def _has_native_threads() -> bool:
    """Whether threads outlast a fork. Some libraries end their own for one, and start them again later."""
    if not os.path.isdir("/proc/self/task") or len(os.listdir("/proc/self/task")) == 1:
        return False
    pid = os.fork()
    if not pid:
        os._exit(0)
    os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) > 1
