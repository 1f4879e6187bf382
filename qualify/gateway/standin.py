"""Keeping a real value from a program that holds only a stand-in, except as its model's own words."""

from dataclasses import replace
from typing import NamedTuple

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.gateway.route import PreparedRequest
from qualify.wire import Dialect


class ValueSwap(NamedTuple):
    """A real value, which the model sees, and the stand-in that the program sees in its place.

    To `reveal`, both must be of one length, so that no reservation changes.
    """

    stand_in: bytes
    real: bytes

    def reveal(self, prepared: PreparedRequest) -> PreparedRequest:
        """Return the request with the real value in place of the stand-in."""
        if self.stand_in not in prepared.data:
            return prepared
        rewrites = [*prepared.rewrites, {"field": "(stand-in token)", "to": None}]
        return replace(prepared, data=prepared.data.replace(self.stand_in, self.real), rewrites=rewrites)

    def hide(self, data: bytes, dialect: Dialect) -> bytes:
        """Put the stand-in back in a reply or a stream's event, except in the model's own words.

        Some APIs echo the instructions, and errors quote prompts.
        """
        if self.real not in data:
            return data
        if data.lstrip().startswith(b"{"):
            return self._hide_json(data, dialect)
        return b"\n".join(
            b"data: " + self._hide_json(line[5:], dialect) if line.startswith(b"data:") else self._hide_all(line)
            for line in data.split(b"\n")
        )

    def _hide_json(self, data: bytes, dialect: Dialect) -> bytes:
        def hide(part: Json) -> Json:
            return jsonio.load_object(self._hide_all(jsonio.dumps(part)))

        try:
            return jsonio.dumps(dialect.outside_the_models_words(jsonio.load_object(data), hide))
        except ValueError:
            return self._hide_all(data)

    def _hide_all(self, data: bytes) -> bytes:
        return data.replace(self.real, self.stand_in)
