"""`witness.json`: what each arm did, and whether they agree. A pure function of the evidence."""

from pathlib import Path

from qualify.base import jsonio
from qualify.base.files import write_json
from qualify.base.jsonio import Json
from qualify.base.text import inert
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.transcript import Transcript
from qualify.workloads.parity.cases import JUNIT_COPY_PREFIX
from qualify.workloads.parity.checks import GATEWAY, RAW, differences
from qualify.workloads.parity.events import ArmEnded, ArmStarted


def write_witness(directory: Path, report: Report | None) -> str:
    """Write `witness.json` into a run's directory. Return why that could not be done, or nothing."""
    try:
        write_json(directory / "witness.json", build_witness(Evidence.load(directory), report))
    except OSError as error:
        return f"can't write witness.json ({error.strerror})"
    return ""


def build_witness(record: Evidence, report: Report | None) -> Json:
    """Return the content of `witness.json`. Its verdict is pending until there is a report and both arms ended."""
    raw = record.first(ArmEnded, arm=RAW)
    gateway = record.first(ArmEnded, arm=GATEWAY)
    verdict = report.verdict if report and raw and gateway else "pending"
    gates = strict = None
    if raw and gateway and verdict in ("ok", "fail"):
        failed_gates, missed_scores = _missed_assertions(raw, "gate"), _missed_assertions(raw, "soft")
        if failed_gates:
            gates = failed_gates <= _missed_assertions(gateway, "gate") and bool(raw.exit_code) == bool(
                gateway.exit_code
            )
        elif missed_scores and raw.exit_code:  # Only here can the exit code be a strict threshold's doing.
            strict = missed_scores <= _missed_assertions(gateway, "soft") and raw.exit_code == gateway.exit_code
    shared = {"verdict", "cause", "mode", "contaminated", "budget", "calls"}
    witness: Json = inert(
        {
            "schema": "qualify.parity.v1",
            "run_id": record.start.run_id,
            "parity_verdict": verdict,
            **(report.model_dump(include=shared) if report else {"verdict": "unknown", "mode": record.start.mode}),
            "gate_failure_preserved": gates,
            "strict_threshold_preserved": strict,
            "differences": [text for texts in differences(record).values() for text in texts],
            "arms": {started.arm: _describe_arm(record, started) for started in record.all(ArmStarted)},
        }
    )
    return witness


def _missed_assertions(arm: ArmEnded, severity: str) -> set[tuple[str, str, str]]:
    """Return the case id, the case's verdict and the name of each assertion of that severity that did not pass."""
    return {
        (case["id"], case["verdict"], assertion["name"])
        for case in arm.cases
        if not case["id"].startswith(JUNIT_COPY_PREFIX)
        for assertion in case["assertions"]
        if assertion["severity"] == severity and not assertion["passed"]
    }


def _describe_arm(record: Evidence, started: ArmStarted) -> Json:
    arm: Json = {"command": started.command, "result_path": started.result_path}
    ended = record.first(ArmEnded, arm=started.arm)
    if ended is None:
        return arm
    calls = ended.calls
    if started.arm == GATEWAY:
        calls = [
            {
                "completed": call.completed,
                "usage": call.ended.usage,
                "tools": [made.name for made in call.reply.tool_calls],
            }
            for call in Transcript(record).calls
            if call.ended and call.ended.caller == ev.TARGET
        ]
    usages = [call["usage"] for call in calls if call["usage"]]
    return arm | {
        "exit_code": ended.exit_code,
        "duration_s": ended.duration_s,
        "problem": ended.problem or None,
        "requests": len(ended.sent),
        "tool_calls": sorted(name for call in calls for name in call["tools"]),
        "tokens": {name: sum(usage[name] for usage in usages) for name in ("input_tokens", "output_tokens")},
        "cases": [
            case
            | {"assertions": [_describe_assertion(each, record.start.include_content) for each in case["assertions"]]}
            for case in ended.cases
        ],
    }


def _describe_assertion(assertion: Json, include_content: bool) -> Json:
    """Return an assertion with a digest of its reason.

    The reason itself counts as content, since it is the suite's output and often quotes the model.
    """
    kept = {name: value for name, value in assertion.items() if name != "reason" or include_content}
    return kept | {"reason_digest": jsonio.digest(assertion["reason"]) if assertion["reason"] else None}
