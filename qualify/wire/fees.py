"""Models that cost more than their tokens, whatever the request says.

Only a name tells. A request to such a model looks like any other, and the price list has at most a fee for each
search, of which the model makes as many as it likes.
"""

import re

PER_REQUEST = "charges for each request"  # The one kind that a listed fee can bound.


def _words(pattern: str) -> re.Pattern[str]:
    """Match whole words in the last part of a name, so that `nousresearch/hermes-4` is not a model that searches."""
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z])[^/]*$", re.IGNORECASE)


_EXTRA_WORK = {
    "does its own research": _words(r"deep[-_]?(?:re)?search|exa-research"),
    "searches the web unasked": _words(r"(?:web)?search|online|exa"),
    "runs tools or agents of its own": _words(r"compound|multi[-_]agent"),
    "is a router's preset, which may search or call other models": re.compile(r"@preset/", re.IGNORECASE),
    PER_REQUEST: _words(r"sonar|parallel/\w+"),
}
_MAKES_MEDIA = _words(r"image|banana|lyria")


def extra_work(model: str) -> str:
    """Return what a model does that its token prices don't cover, as the end of a sentence.

    It is empty for most models.
    """
    name = model[:256]  # A reply may report one of any length.
    return next((work for work, names in _EXTRA_WORK.items() if names.search(name)), "")


def makes_media(model: str) -> bool:
    """Return whether a model answers with images or music unless a request asks for text alone."""
    return bool(_MAKES_MEDIA.search(model))
