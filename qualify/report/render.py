"""Renders a report as Markdown and as JUnit XML, and loads templates. Text from models stays text in each format."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from xml.etree import ElementTree as xml

import jinja2

from qualify.base.errors import EXIT_CODES
from qualify.base.text import dollars, printable
from qualify.base.version import __version__
from qualify.evidence.events.core import Verdict
from qualify.report.model import Report
from qualify.report.wording import LADDER, score_line, spending_tables, yes_no

_TEMPLATES = Path(__file__).parent / "templates"  # A report part's own are found by their paths in the package.

_MARKDOWN_SYNTAX = re.compile(
    r"([\\`*\[\]|~$#]"  # Markup, and the border of a table cell.
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore that is not inside a word.
    r"|:(?=//)|(?<=www)\.)"  # What makes an address a link.
)


def markdown_text(value: object) -> str:
    """Escape a value for Markdown: no markup, HTML, autolink or mention, and no way out of a table cell."""
    text = " ".join(printable(str(value)).split())
    text = _MARKDOWN_SYNTAX.sub(r"\\\1", text.replace("&", "&amp;"))
    return text.replace("<", "&lt;").replace(">", "&gt;").replace("@", "&#64;")


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Caches compiled templates in a private temporary folder. A failure to write one is ignored."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def template(name: str) -> jinja2.Template:
    """Load a template.

    Every value is escaped for the template's format, so forgetting a filter can't let markup through.
    """
    markdown = name.endswith(".md")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_TEMPLATES, _TEMPLATES.parents[1]]),
        autoescape=not markdown,
        finalize=markdown_text if markdown else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    with suppress(OSError, RuntimeError):
        environment.bytecode_cache = _CompiledTemplates(pattern=f"qualify-{__version__}-%s.cache")
    environment.filters |= {
        "dollars": dollars,
        "yes_no": yes_no,
        "spending_tables": spending_tables,
        "score_line": score_line,
    }
    environment.globals["LADDER"] = LADDER
    return environment.get_template(name)


def to_markdown(report: Report) -> str:
    return "".join(markdown_parts(report))


def markdown_parts(report: Report) -> Iterator[str]:
    """Yield the text of `report.md` bit by bit, so that a long one is never held whole."""
    return template("report.md").generate(report=report)


def to_junit(report: Report) -> str:
    """Return the text of `junit.xml`. An `unknown` is an error and is never skipped, since CI shows that as green."""
    name = f"qualify.{report.job}" + ("" if report.mode == "live" else f".{report.mode}")
    cases = _junit_cases(report)
    totals = {
        "tests": str(len(cases) + len(report.not_run)),
        "failures": str(sum(verdict == "fail" for _, verdict, _ in cases)),
        "errors": str(sum(verdict == "unknown" for _, verdict, _ in cases)),
        "skipped": str(len(report.not_run)),
        "time": f"{report.duration_s:.3f}",
    }
    root = xml.Element("testsuites", totals, name=name)
    suite = xml.SubElement(root, "testsuite", totals, name=name, timestamp=report.started_at)
    properties = xml.SubElement(suite, "properties")
    for key, value in _junit_properties(report).items():
        xml.SubElement(properties, "property", name=key, value=value)
    differences = {check.id: f"\n{check.difference}" for check in report.checks if check.difference}
    for check_id, verdict, reason in cases:
        case = xml.SubElement(suite, "testcase", classname=name, name=check_id)
        if verdict != "ok":
            tag = "failure" if verdict == "fail" else "error"
            xml.SubElement(case, tag, type=verdict, message=reason).text = reason + differences.get(check_id, "")
    for left_out in report.not_run:
        case = xml.SubElement(suite, "testcase", classname=name, name=left_out.id)
        xml.SubElement(case, "skipped", message=left_out.reason)
    unfinished = (f"call {c.call} of {c.resident} {c.outcome}: {c.error}" for c in report.calls if c.error)
    xml.SubElement(suite, "system-out").text = "\n".join(unfinished)
    xml.indent(root)
    return xml.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _junit_cases(report: Report) -> list[tuple[str, Verdict, str]]:
    """Return a name, a verdict and a reason for each test. The run is one too, if no check carries what went wrong."""
    cases = [(check.id, check.verdict, check.reason) for check in report.checks]
    cases += [case for part in report.parts for case in part.junit_cases(report)]
    is_void = report.contaminated or report.exit_code > EXIT_CODES["unknown"]
    if not report.ok and (is_void or report.verdict not in {verdict for _, verdict, _ in cases}):
        cases.append(("run", report.verdict, report.cause))
    return cases


def _junit_properties(report: Report) -> dict[str, str]:
    properties = {field: getattr(report, field) for field in ("run_id", "mode", "verdict", "cause", "scope")}
    for field in ("contaminated", "stale_builds"):
        if texts := getattr(report, field):
            properties[field] = "; ".join(texts)
    return properties | {step: yes_no(reached) for step, reached in report.ladder}
