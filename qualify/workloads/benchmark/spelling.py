"""One spelling for a text or a number that can be written in several ways."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

# Superscripts, subscripts after a digit, and fractions such as ½ after a digit.
_RAISED = re.compile("[\u2070\u00b9\u00b2\u00b3\u2074-\u207b\u207f]+")
_LOWERED = re.compile(r"(?<=\d)[\u2080-\u2089]")
_VULGAR = re.compile(r"(?<=\d)[\u00bc-\u00be\u2150-\u215e]")
# "-1,234.5", ".5" or "1.5e+3"; and then "1.234,5" or "1 234,5".
_WITH_POINT = re.compile(
    r"[-+]?(?=\.?\d)(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)?(\.\d+)?|[-+]?\d(\.\d+)?e[-+]\d{1,3}",
    re.ASCII,
)
_WITH_COMMA = re.compile(r"[-+]?(0|[1-9]\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?", re.ASCII)

_LONGEST_NUMBER = 1000  # Characters.
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {w: 10 * n for n, w in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "k": 1000, "thousand": 1000, "million": 10**6, "billion": 10**9}
_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
# A number in prose. The groups are:
#   other               what only looks like a number: a date, "step 2", "this one"
#   minus               its sign
#   whole, over, under  a fraction, such as "1 1/2"; or else
#   digits, power       "1,200" or "1.2 x 10^3"; or else
#   words               "twenty-one"
#   scales              what multiplies it, such as "million"
#   part                an ending that changes its value in a way that is not worked out, such as "and a half"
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


class AnswerSpan(NamedTuple):
    """A place in a reply that names a possible answer."""

    start: int
    end: int
    value: str


def unified(text: str) -> str:
    """Replace Unicode's look-alike characters by plain ones, without turning 10² into 102 or 1½ into 11/2."""
    text = _VULGAR.sub(r" \g<0>", _LOWERED.sub(r"_\g<0>", _RAISED.sub(r"^\g<0>", text)))
    return unicodedata.normalize("NFKC", text).translate({0x2212: "-", 0x2044: "/", 0x2018: "'", 0x2019: "'"})


def normalised(answer: str) -> str:
    """Return the form in which answers are compared.

    It ignores letter case, spacing, a final full stop and the spelling of a plain number.
    """
    text = " ".join(unified(answer).casefold().split()).removesuffix(".")
    return decimal_point_number(text) or text


def decimal_point_number(text: str) -> str | None:
    """Read the text as a number with a decimal point, and return its shortest form.

    None if it is no number, as 007 is not.
    """
    if not _WITH_POINT.fullmatch(text):
        return None
    digits = f"{Decimal(text.replace(',', '')):f}"
    digits = digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def decimal_comma_number(text: str) -> str | None:
    """Read the text as a number with a decimal comma, and return its shortest form. None if it is no such number."""
    return decimal_point_number(re.sub("[. ']", "", text).replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None


def find_numbers(text: str) -> Iterator[AnswerSpan]:
    """Find each number in a text.

    Equal numbers get the same value. What only resembles a number, such as 3:30 or 1,2,3, gets a value that begins with
    "?", which no number has.
    """
    for found in _NUMBER.finditer(text):
        if not found["other"]:
            magnitude = _magnitude(found)
            value = f"?{found[0]}" if magnitude is None else _written(-magnitude if found["minus"] else magnitude)
            yield AnswerSpan(found.start(), found.end(), value)


def _written(magnitude: Fraction) -> str:
    """Write a number as a decimal if that is exact, and otherwise as a fraction."""
    decimal = Decimal(magnitude.numerator) / magnitude.denominator
    return f"{decimal:f}" if decimal == magnitude else str(magnitude)


def _magnitude(found: re.Match[str]) -> Fraction | None:
    """Work out a matched number's value without its sign, or return None if that can't be done."""
    if found["part"] or len(found[0]) > _LONGEST_NUMBER:
        return None
    if found["words"]:
        magnitude = Fraction(sum(_WORDS[word] for word in re.split("[- ]", found["words"].lower())))
    elif found["over"]:
        magnitude = int(found["whole"] or 0) + Fraction(int(found["over"]), int(found["under"]))
    elif digits := decimal_point_number(found["digits"].replace(" ", "")) or decimal_comma_number(found["digits"]):
        magnitude = Fraction(digits) * Fraction(10) ** int(found["power"] or 0)
    else:
        return None
    for scale in found["scales"].lower().split():
        magnitude *= _SCALES[scale]
    return magnitude
