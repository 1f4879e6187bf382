"""Short histories, written by hand, for the pure code that judges them."""

from qualify.base import jsonio
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.report.build import build_report
from qualify.wire import CLIENTS, MOCKS, Reply, ToolCall
from qualify.workloads.meter.rubric import MeterRubric

ONLY_IF_ASKED = ("replay.matched", "faults.fired")


class History:
    """Builds a run's events one by one. Each comes a second after the one before, unless `wait` says otherwise."""

    def __init__(self, rubric=None, **start):
        self.rubric = rubric or MeterRubric()
        self.events = []
        self.t = -1.0
        self._calls = 0
        plan = [check.id for check in self.rubric.checks if "*" not in check.id and check.id not in ONLY_IF_ASKED]
        limits = {"limit_nanousd": 1000, "max_attempts": 24, "deadline_s": 100}
        fixed = {
            "run_id": "r",
            "job": self.rubric.name,
            "mode": "live",
            "started_at": 0,
            "version": "",
            "route": {"model": "m"},
        }
        self.add(ev.RunStarted(**fixed | limits | {"plan": plan} | start))

    def add(self, event):
        self.t += 1
        event.seq, event.t = len(self.events) + 1, self.t
        self.events.append(event)
        return event

    def wait(self, seconds):
        self.t += seconds

    def ask(self, caller="command", *messages, turn=None, **fields):
        """Add an admitted Chat request. A message that is only text is the user's."""
        self._calls += 1
        listed = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        request = {"model": "m", "messages": listed, **fields}
        known = {
            "api": "chat",
            "path": "/chat/completions",
            "provider": "p",
            "model": "m",
            "reserved_nanousd": 100,
            "rewrites": [],
        }
        identity = {"call": self._calls, "caller": caller, "turn": turn, "request_digest": jsonio.digest(request)}
        return self.add(ev.CallAdmitted(**identity, **known, request=request))

    def end(self, asked, reply=None, **fields):
        """Add the end of a call. A reply is text, a Reply, or the status of a failure."""
        identity = {"call": asked.call, "caller": asked.caller, "turn": asked.turn}
        if isinstance(reply, int):
            ending = {"outcome": "failed", "status": reply, "error": f"HTTP {reply}: no", "charged_nanousd": 100}
        else:
            body = jsonio.dumps(MOCKS["chat"].write(reply if isinstance(reply, Reply) else Reply(text=reply or "Hm.")))
            ending = {
                "outcome": "completed",
                "status": 200,
                "charged_nanousd": 10,
                "reported_models": ["m"],
                "body": body,
            }
        return self.add(ev.CallEnded(**identity, **ending | fields))

    def call(self, caller="command", *messages, reply=None, **fields):
        return self.end(self.ask(caller, *messages, **fields), reply)

    def refuse(self, code, caller="command"):
        self._calls += 1
        return self.add(
            ev.CallRefused(call=self._calls, caller=caller, turn=None, code=code, error=f"refused for {code}")
        )

    def start(self):
        return self.add(ev.ChildStarted(name=ev.TARGET, pid=1))

    def exit(self, code=0, last_line=""):
        return self.add(
            ev.ChildExited(
                name=ev.TARGET, code=code, ended_by_run=False, error=f"exited with code {code}", last_line=last_line
            )
        )

    def stop(self, reason="finished", **fields):
        return self.add(ev.RunStopping(reason=reason, **fields))

    def record(self, *, sealed=True):
        if sealed:
            if not any(isinstance(event, ev.RunStopping) for event in self.events):
                self.stop()
            self.wait(-1)
            self.add(ev.RunEnded(leftovers=[]))
            self.add(ev.Sealed())
        return Record(self.rubric, self.events)

    def report(self, **options):
        return build_report(self.record(**options))


def system(text):
    return {"role": "system", "content": text}


def uses(name, arguments="{}", id="c1", text=""):
    """Return a reply that calls a tool."""
    return Reply(text=text, tool_calls=[ToolCall(id, name, arguments)])


def echoed(reply):
    """Return a reply as the message that a client sends back in its next request."""
    return CLIENTS["chat"].echo(reply)[0]


def result(text, id="c1"):
    """Return the message that holds a tool's result."""
    return {"role": "tool", "tool_call_id": id, "content": text}
