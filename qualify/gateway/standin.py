"""Keeping the real token from a program that holds only a stand-in, except as its model's own words."""

from typing import Any, NamedTuple

from qualify import jsonio

_MODELS_WORDS = ("choices", "output", "output_text")


class Swap(NamedTuple):
    """Both are of one length, so swapping changes no reservation."""

    stand_in: bytes
    real: bytes

    def hide(self, data: bytes) -> bytes:
        """For a reply or one event of a stream. The Responses API echoes `instructions`, and errors quote prompts."""
        if self.real not in data:
            return data
        if data.lstrip().startswith(b"{"):
            return self._hide_json(data)
        lines = data.split(b"\n")
        return b"\n".join(
            b"data: " + self._hide_json(line[5:])
            if line.startswith(b"data:")
            else line.replace(self.real, self.stand_in)
            for line in lines
        )

    def _hide_json(self, data: bytes) -> bytes:
        try:
            return jsonio.dumps(self._hide_fields(jsonio.load_object(data)))
        except ValueError:
            return data.replace(self.real, self.stand_in)

    def _hide_fields(self, body: jsonio.Json) -> Any:
        if isinstance(body.get("response"), dict):
            return {**body, "response": self._hide_fields(body["response"])}
        if jsonio.as_text(body.get("type")).startswith("response."):
            return body
        rest = jsonio.dumps({name: value for name, value in body.items() if name not in _MODELS_WORDS})
        return {**body, **jsonio.load_object(rest.replace(self.real, self.stand_in))}
