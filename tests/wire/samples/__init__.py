"""Each dialect as its vendor writes it. Nothing here may use the product's own writers.

A module in this folder lists its own in `SAMPLES`, and the provider cases then run on them.
"""

import importlib
import json
import pkgutil

from qualify.wire import DIALECTS

TEXT = "Hello there."


def event(data, name=""):
    name_line = f"event: {name}\n" if name else ""
    return f"{name_line}data: {json.dumps(data)}\n\n".encode()


class Sample:
    """The requests, replies and errors of one dialect."""

    api: str
    model: str  # One that has a listed price.
    streams = True
    has_own_reader = True  # If not, its replies are read by the same code as another sample's.
    has_total = True  # Its usage has a total beside the input and the output.
    key_header = "authorization"  # Where the vendor's client puts its key, and where the upstream gets the real one.
    unbounded: tuple  # Pairs: fields that are refused, and the name that the refusal gives.
    opaque: dict | None = None  # Fields that send the provider's own sealed state back, which must pass.

    # Only for a dialect that has a Client.
    out_of_credit: tuple  # The status and body of an error that looks like one that passes, and never does.
    arguments_are_text = True  # If not, a tool call's arguments can't be broken JSON.

    @property
    def dialect(self):
        return DIALECTS[self.api]

    def path(self, model, stream):
        """Return the path below the wire's base URL, with any query."""
        return self.dialect.path

    def request(self, model, stream, cap):
        """Return a short question. With `cap` None, it has no output cap."""
        raise NotImplementedError

    def caps(self, body):
        """Return every output cap in a request."""
        return [body[name] for name in self.dialect.cap_fields if name in body]

    def usage(self, read, written, total):
        """Return a reply's usage, with the values exactly as given."""
        raise NotImplementedError

    def reply(self, model, usage):
        """Return a reply that says TEXT. `usage` is None, or what `usage` returned."""
        raise NotImplementedError

    def events(self, model, usage):
        """Return that reply as a list of events' bytes. The first two say some of TEXT and don't finish it."""
        raise NotImplementedError

    def odd_event(self):
        """Return an event that says nothing, and may come anywhere in a stream."""
        return b": ping\n\n"

    def error(self, status, message):
        raise NotImplementedError

    def error_event(self, message):
        return event(self.error(500, message))

    def make_sloppy(self, body):
        """For a dialect that has a Client: change a reply so that its one tool call has no id, and is otherwise odd."""
        raise NotImplementedError


def load():
    """Return every sample, by its dialect's name."""
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return {sample.api: sample for module in modules for sample in module.SAMPLES}
