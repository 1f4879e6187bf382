"""Images in a request. A short address or a well-packed file can cost many tokens, so each has a ceiling."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from qualify.base import jsonio
from qualify.base.jsonio import as_list, as_object, as_text
from qualify.wire.parts import off_list
from qualify.wire.roles import UnboundedCost

IMAGE_PARTS = ("image_url", "input_image", "computer_screenshot")
_MOST_TOKENS = 48_200  # gpt-4o-mini's, which is the most that any model is known to take.
_FULL_SIZE_TOKENS = 36_000
_SCALED_TOKENS = 4_000
# The models for which the two ceilings above hold.
_KNOWN_MODEL = re.compile(r"(?!gpt-4o-mini)(gpt-[4-9]|o\d)")
_INLINE = re.compile(r"data:image/\S*")


class _Image(NamedTuple):
    url: str
    detail: object


def _images(parts: object) -> Iterator[tuple[int, str, _Image]]:
    """Yield the index, the type and the image of each part that is an image."""
    for index, part in enumerate(map(as_object, [parts] if isinstance(parts, dict) else as_list(parts))):
        if part.get("type") in IMAGE_PARTS:
            given = part.get("image_url")
            image = given if isinstance(given, dict) else {"url": given, "detail": part.get("detail")}
            yield index, part["type"], _Image(as_text(image.get("url")), image.get("detail"))


def unbounded_parts(parts: object, where: str, text_types: Collection[str]) -> Iterator[UnboundedCost]:
    """Yield a refusal for each part that is neither text nor an image.

    Some servers take a PDF or a video in an image's place.
    """
    yield from off_list(parts, where, (*text_types, *IMAGE_PARTS))
    for index, kind, image in _images(parts):
        if image.url.lstrip()[:5].lower() == "data:" and not image.url.startswith("data:image/"):
            yield UnboundedCost(kind, f"{where}[{index}], which holds data that is not an image,")


def image_tokens(parts: object, model: str) -> int:
    """Return what the images among these parts may cost beyond their bytes. It is negative for a large inline one."""
    total = 0
    for _, _, image in _images(parts):
        ceiling = _SCALED_TOKENS if image.detail in ("low", "high") else _FULL_SIZE_TOKENS
        total += ceiling if _KNOWN_MODEL.match(model) else _MOST_TOKENS
        if image.url.startswith("data:image/"):
            total -= len(image.url)
    return total


def without_images(value: object) -> str:
    """Return the text in a part of a request, without its inline images."""
    return _INLINE.sub("", jsonio.strings(value))
