"""Python imports this file as it starts, because qualify puts its folder on PYTHONPATH.

It starts the observer, and then makes way for the `sitecustomize` that Python would have imported. Any Python may come
here, so the syntax is that of old ones.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_observer():  # type: ignore[no-untyped-def]
    """Load the folder above as a package of its own, since the rest of qualify may not be importable here."""
    package = type(sys)("_qualify_observer")
    package.__path__ = [os.path.dirname(_HERE)]
    sys.modules[package.__name__] = package
    __import__("_qualify_observer.start").start.start()


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
_MAKES_WAY = sys.version_info[0] > 2  # Python 2 empties a module that leaves `sys.modules`.
# Two versions of qualify may both be on the path, and one observer is enough.
if sys.version_info[:2] >= (3, 10) and "_qualify_observer" not in sys.modules:
    _start_observer()  # type: ignore[no-untyped-call]
if _MAKES_WAY:
    del sys.modules["sitecustomize"]
    __import__("sitecustomize")  # If there is no other, Python passes over the ImportError, as it always does.
