"""Keeping keys out of everything that is stored, shown or passed on. All redaction is done here."""

import json
import re
from collections.abc import Callable, Iterable
from urllib.parse import quote

REDACTED = "[redacted]"
# Local servers take keys such as "x", "ollama" or "00000000". Blanking those out would corrupt words and numbers.
_PLACEHOLDER = re.compile(r".{0,7}|[a-z_]{0,24}|[0-9]{0,19}|(.)\1*")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')  # Its closing quote may have been cut off.


def is_distinctive(secret: str) -> bool:
    """Whether a secret is unlikely to turn up by chance, so that it can be replaced wherever it is found."""
    return not _PLACEHOLDER.fullmatch(secret)


class Redactor:
    """Replaces secrets, also where JSON or a URL has escaped them."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms: set[str] = set()
        self._placeholders = []
        for secret in secrets:
            if is_distinctive(secret):
                escaped = json.dumps(secret)[1:-1]
                forms |= {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")}
            elif len(secret) > 3:
                self._placeholders.append(re.compile(rf"(?<![\w-]){re.escape(secret)}(?![\w-])"))
        self._forms = sorted(forms, key=len, reverse=True)
        self._byte_forms = [form.encode(errors="surrogateescape") for form in self._forms]

    def text(self, text: str, replacement: str = REDACTED) -> str:
        """Replace each distinctive secret in a text."""
        for form in self._forms:
            text = text.replace(form, replacement)
        return text

    def error(self, text: str) -> str:
        """Redact an error's message.

        An error may echo the key, so even one that looks like a placeholder is replaced.
        """
        for word in self._placeholders:
            text = word.sub(REDACTED, text)
        return self.text(text)

    def error_body(self, data: bytes) -> bytes:
        """Redact the body of an error reply. If it is JSON, only its strings change."""
        text = data.decode("latin-1")
        if not text.lstrip().startswith(("{", "[")):
            return self.error(text).encode("latin-1")
        return _JSON_STRING.sub(lambda string: self.error(string[0]), text).encode("latin-1")

    def data(self, data: bytes) -> bytes:
        """Replace each distinctive secret in bytes."""
        for form in self._byte_forms:
            data = data.replace(form, REDACTED.encode())
        return data

    def stream(self) -> Callable[[bytes], bytes]:
        """Return a function that redacts chunk after chunk. Give it an empty chunk at the end.

        A secret may span any number of chunks. Only what may be the start of one is held back, so the rest is not
        delayed.
        """
        held = b""

        def feed(chunk: bytes) -> bytes:
            nonlocal held
            data = self.data(held + chunk)
            cut = min((_start_of(form, data) for form in self._byte_forms if chunk), default=len(data))
            held = data[cut:]
            return data[:cut]

        return feed


def _start_of(form: bytes, data: bytes) -> int:
    """Return where an unfinished secret at the end of the data starts, or the data's length if there is none."""
    at = data.find(form[:1], max(0, len(data) - len(form) + 1))
    while at >= 0 and not form.startswith(data[at:]):
        at = data.find(form[:1], at + 1)
    return len(data) if at < 0 else at
