"""What an audit found."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from qualify.base.errors import EXIT_CODES
from qualify.base.text import count

Kind = Literal["commit", "path", "claim", "touch"]


@dataclass(frozen=True)
class Flaw:
    """One thing in a document that is false, or that could not be checked."""

    file: str
    line: int
    kind: Kind
    verdict: Literal["fail", "unknown"]
    message: str

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass
class CheckedCounts:
    """How many things of each kind an audit looked at."""

    documents: int = 0
    commits: int = 0
    paths: int = 0
    claims: int = 0

    @property
    def nothing(self) -> bool:
        return not (self.commits or self.paths or self.claims)


@dataclass
class AuditResult:
    """An audit's flaws and its verdict. An audit that had nothing to check is `unknown`."""

    findings: list[Flaw] = field(default_factory=list)
    checked: CheckedCounts = field(default_factory=CheckedCounts)

    @property
    def verdict(self) -> str:
        if any(finding.verdict == "fail" for finding in self.findings):
            return "fail"
        return "unknown" if self.findings or self.checked.nothing else "ok"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def summary(self) -> str:
        checked = self.checked
        if not checked.documents:
            return "no Markdown documents were found"
        if checked.nothing and not self.findings:
            return f"nothing was checked: found no commit, path or done claim in {count(checked.documents, 'document')}"
        return (
            f"{count(len(self.findings), 'finding')} in {count(checked.documents, 'document')}; checked "
            f"{count(checked.commits, 'commit')}, {count(checked.paths, 'path')} and {count(checked.claims, 'claim')}"
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": "qualify.audit.v1",
            "verdict": self.verdict,
            "findings": [{"location": finding.location, **asdict(finding)} for finding in self.findings],
            "checked": asdict(self.checked),
        }
