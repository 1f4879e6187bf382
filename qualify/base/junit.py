"""Reading JUnit XML, as any test runner writes it."""

import codecs
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree as xml

from qualify.base.errors import UsageError

Outcome = Literal["passed", "failed", "error", "skipped"]
_OUTCOMES: dict[str, Outcome] = {"failure": "failed", "error": "error", "skipped": "skipped"}
# The characters that XML does not allow.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A character reference, such as &#x1b; or &#27;.
_REFERENCE = re.compile(r"&#(?:x0*([0-9a-fA-F]{1,8})|0*([0-9]{1,10}));")
_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")


class TestCase(NamedTuple):
    """One test's result. `reasons` has the text of each of its failures, errors and skips."""

    id: str
    outcome: Outcome
    reasons: list[str]
    seconds: float | None


class Results(NamedTuple):
    """What one JUnit file holds."""

    cases: list[TestCase]
    timestamp: str | None
    properties: dict[str, str]


def read_junit(path: Path) -> Results:
    """Read a JUnit file, or raise UsageError. A test id that repeats gets a number: name, name#2."""
    try:
        root = _parse(path.read_bytes())
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except (xml.ParseError, ValueError, LookupError) as error:
        raise UsageError(f"{path} is not XML: {error}") from None
    if _tag(root) not in ("testsuites", "testsuite"):
        raise UsageError(f"{path} is not JUnit: its root element is <{_tag(root)}>")
    seen: Counter[str] = Counter()
    cases = []
    for case in _cases(root):
        seen[case.id] += 1  # Names need not be unique, and a repeat must not hide the first.
        cases.append(case._replace(id=f"{case.id}#{seen[case.id]}") if seen[case.id] > 1 else case)
    suites = [element for element in root.iter() if _tag(element).startswith("testsuite")]
    counts_failures = any(suite.get(name, "0").strip("0") for suite in suites for name in ("failures", "errors"))
    if counts_failures and not any(case.outcome in ("failed", "error") for case in cases):
        cases.append(TestCase("(failures that the suite counts but does not list)", "failed", [], None))
    return Results(
        cases,
        next((stamp for suite in suites if (stamp := suite.get("timestamp"))), None),
        {each.get("name", ""): each.get("value", "") for each in root.iter() if _tag(each) == "property"},
    )


def _parse(data: bytes) -> xml.Element:
    """Parse XML in which a runner may have copied whatever a test printed.

    Characters that XML forbids are spelled out. A file that was cut short is still refused.
    """
    try:
        return xml.fromstring(data)
    except xml.ParseError:
        text = _REFERENCE.sub(_allowed_reference, data.decode(_encoding(data), "backslashreplace"))
        return xml.fromstring(_FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text))


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return declared[1].decode() if (declared := _DECLARED_ENCODING.match(data)) else "utf-8-sig"


def _allowed_reference(found: re.Match[str]) -> str:
    """Return a character reference as it is if XML allows it, and otherwise text that `_parse` can spell out."""
    code = int(found[1], 16) if found[1] else int(found[2])
    if code > sys.maxunicode:
        return f"\\U{code:08x}"
    return chr(code) if _FORBIDDEN.match(chr(code)) else found[0]


def _tag(element: xml.Element) -> str:
    """Return an element's name without its namespace."""
    return element.tag.rpartition("}")[2]


def _cases(root: xml.Element) -> Iterator[TestCase]:
    """Yield every test. A suite that has a failure of its own counts as one more."""
    for suite in root.iter():
        cases = [child for child in suite if _tag(child) == "testcase"]
        if _tag(suite).startswith("testsuite") and any(_tag(child) in ("failure", "error") for child in suite):
            cases.insert(0, suite)
        for case in cases:
            marks = [child for child in case if _tag(child) in _OUTCOMES]
            tags = {_tag(mark) for mark in marks}
            if case.get("status") in ("notrun", "disabled", "skipped"):
                tags.add("skipped")
            yield TestCase(
                id="::".join(filter(None, [case.get("classname") or suite.get("name"), case.get("name")])),
                outcome=next((outcome for tag, outcome in _OUTCOMES.items() if tag in tags), "passed"),
                reasons=[f"{mark.get('message', '')}\n{''.join(mark.itertext())}" for mark in marks],
                seconds=_seconds(case.get("time", "")),
            )


def _seconds(text: str) -> float | None:
    return float(text) if text.replace(".", "", 1).isdecimal() else None
