"""Renders `report.html`: one file with no script and no network, that stays small however long the run was."""

from qualify.checks import Record
from qualify.report.model import Report
from qualify.report.render import template
from qualify.report.timeline import OTHERS, Moment, RunStory

MOST_MOMENTS = 400
MOST_CALLS = 200
MOST_LINKS = 8  # From one check to its events.

# Fields that the list of cited events leaves out.
_UNINFORMATIVE = ("episode_id", "input_digest", "fingerprint", "plan", "route", "project", "steps", "sent", "shapes")


def to_html(report: Report, record: Record) -> str:
    """Return the page for a report, with a timeline that is drawn from its record."""
    timeline = RunStory(record, report.cause_events, include_content=report.content is not None).timeline(MOST_MOMENTS)
    centres = {name: (index + 0.5) * 100 / len(timeline.lanes) for index, name in enumerate(timeline.lanes)}

    def span(moment: Moment) -> tuple[float, float]:
        """Return where a moment's arrow starts and ends, in percent of the timeline's width."""
        source, target = (centres.get(name) or centres[OTHERS] for name in (moment.source, moment.target))
        return round(source, 2), round(target, 2)

    def details(seq: int) -> str:
        """Return an event's fields in one line, without its content."""
        fields = record.events[seq - 1].fields(content=False).items()
        shown = ((name, value) for name, value in fields if name not in _UNINFORMATIVE and value not in (None, "", []))
        return record.scrub(", ".join(f"{name}={value}" for name, value in shown))

    cited = sorted(
        {seq for check in report.checks for seq in check.events[:MOST_LINKS] if 0 < seq <= len(record.events)}
    )
    failures_first = sorted(report.calls, key=lambda call: call.outcome == "completed")
    calls = failures_first[:MOST_CALLS]
    kept_usd = sum(call.committed_usd for call in report.calls if call.outcome != "completed" or call.usage is None)
    return template("report.html").render(
        report=report,
        timeline=timeline,
        span=span,
        in_timeline={moment.seq for moment in timeline.moments},
        cited=[(record.events[seq - 1], details(seq)) for seq in cited],
        calls=sorted(calls, key=lambda call: call.events),
        kept_usd=kept_usd,
        most_links=MOST_LINKS,
    )
