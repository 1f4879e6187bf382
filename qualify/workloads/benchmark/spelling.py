"""One spelling for a text or a number that can be written in several ways."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_RAISED = re.compile("[\u2070\u00b9\u00b2\u00b3\u2074-\u207b\u207f]+")
_LOWERED = re.compile(r"(?<=\d)[\u2080-\u2089]")
_VULGAR = re.compile(r"(?<=\d)[\u00bc-\u00be\u2150-\u215e]")
_PLAIN = re.compile(
    r"[-+]?(?=\.?\d)(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)?(\.\d+)?|[-+]?\d(\.\d+)?e[-+]\d{1,3}",
    re.ASCII,
)
_WITH_COMMA = re.compile(r"[-+]?(0|[1-9]\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?", re.ASCII)

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {w: 10 * n for n, w in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "k": 1000, "thousand": 1000, "million": 10**6, "billion": 10**9}
_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
_NUMBER = re.compile(
    rf"""(?P<other>\b{_MONTH}\ \d\d?(?:st|nd|rd|th)?(?=,?\ \d{{4}})|\b\d\d?(?:st|nd|rd|th)?(?=\ {_MONTH})
          |\bstep\ \d+|(?<=[a-z]\^)\d|\b(?:no|the|this|that|which|each|every|any)\ one\b
          |(?<!is\ )(?<!has\ )\bone(?=\ (?!or\b|and\b|half|third|quarter|{"|".join(_SCALES)})[a-z])|\bone\ of\b)
    |(?<![a-z\d_.])(?P<minus>(?<![)%])[-\u2013]|(?:(?<=is\ )|(?<==\ ))-\ |\bnegative\ |(?<!\d\ )\bminus\ )?
     [$€£¥]?
     (?:(?:(?P<whole>\d{{1,30}})\ )?(?P<over>\d{{1,30}})/(?P<under>[1-9]\d{{0,30}})(?![/\d]|[.,]\d)
       |(?P<digits>[1-9]\d{{0,2}}(?:\ \d{{3}})+(?:[.,]\d+)?(?!\d)|\.?\d+(?:[.,:/]\d+)*)
        (?:(?:e|\ ?[x\u00d7*]\ ?10\^)(?P<power>[-+]?\d{{1,2}})(?!\d))?
       |(?P<words>(?:{_TENS.replace(" ", "|")})[-\ ](?:{"|".join(_SMALL.split()[1:10])})|{"|".join(_WORDS)})\b)
     (?P<scales>(?:\ (?:dozen|hundred|thousand|million|billion)\b|(?-i:k)\b){{0,3}})
     (?P<part>[-\ ](?:and\ a\ half|half|halves|thirds?|quarters?(?=\ of)|(?!mon)[a-z]{{3,9}}(?<!ng)ths
       |fourth|fifth|tenth|trillion|bn|point\ (?:\d|{"|".join(_WORDS)}))\b|(?-i:[MBabinxyz]|bn)\b(?!\ ?\d))?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


class Spot(NamedTuple):
    """A place in a reply that names a possible answer."""

    start: int
    end: int
    value: str


def unified(text: str) -> str:
    """Unicode's compatibility forms, but for those that would turn 10² into 102, or 1½ into 11/2."""
    text = _VULGAR.sub(r" \g<0>", _LOWERED.sub(r"_\g<0>", _RAISED.sub(r"^\g<0>", text)))
    return unicodedata.normalize("NFKC", text).translate({0x2212: "-", 0x2044: "/", 0x2018: "'", 0x2019: "'"})


def normalised(answer: str) -> str:
    """Letter case, spacing, a final full stop and the spelling of a plain number make no answer wrong."""
    text = " ".join(unified(answer).casefold().split()).removesuffix(".")
    return with_point(text) or text


def as_first_released(answer: str) -> str:
    """What the first `exact` grader compared. Stored hashes are made of it, so it never changes."""
    text = " ".join(unicodedata.normalize("NFKC", answer).casefold().split()).removesuffix(".")
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,15})(\.[0-9]{1,12})?", text):
        return f"{Decimal(text).normalize() + 0:f}"
    return text


def with_point(text: str) -> str | None:
    """The number, if the text is one where the decimal mark is a point. 007 is a name, not a number."""
    if not _PLAIN.fullmatch(text):
        return None
    digits = f"{Decimal(text.replace(',', '')):f}"
    digits = digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def with_comma(text: str) -> str | None:
    """The number, if the text is one where the decimal mark is a comma."""
    return with_point(re.sub("[. ']", "", text).replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None


def numbers(text: str) -> Iterator[Spot]:
    """Equal numbers have the same value. What is only like one, such as 3:30 or 1,2,3, has a value that none has."""
    for found in _NUMBER.finditer(text):
        if not found["other"]:
            size = _size(found)
            value = f"?{found[0]}" if size is None else _written(-size if found["minus"] else size)
            yield Spot(found.start(), found.end(), value)


def _written(size: Fraction) -> str:
    decimal = Decimal(size.numerator) / size.denominator
    return f"{decimal:f}" if decimal == size else str(size)


def _size(found: re.Match[str]) -> Fraction | None:
    if found["part"] or len(found[0]) > 1000:
        return None
    if found["words"]:
        size = Fraction(sum(_WORDS[word] for word in re.split("[- ]", found["words"].lower())))
    elif found["over"]:
        size = int(found["whole"] or 0) + Fraction(int(found["over"]), int(found["under"]))
    elif digits := with_point(found["digits"].replace(" ", "")) or with_comma(found["digits"]):
        size = Fraction(digits) * Fraction(10) ** int(found["power"] or 0)
    else:
        return None
    for scale in found["scales"].lower().split():
        size *= _SCALES[scale]
    return size
