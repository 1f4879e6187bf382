"""Cases that once showed a bug. Each is the first line of `--show SEED`, so it outlasts a change in how seeds are drawn."""

from tests.simulation.cases import Case, Trouble

PINNED = {
    "a key that Gemini streams in two pieces is not kept": Case(
        75, "crew", "gemini", ("forwarded",), {3: "echoed_key", 1: "overloaded"}, price=(1000, 1000), cap=2000
    ),
    "a deadline that falls between two slow calls is not the agents' failure": Case(
        166, "crew", "chat", ("returned",), price=(100, 400), cap=2000, deadline_s=1.52, tight="deadline"
    ),
    "a lost lease pays for its other trials when one was overbilled": Case(
        seed=8119,
        workload="handoff",
        api="gemini",
        conducts=("honest", "honest", "stumbles"),
        faults={1: "overbilled", 8: "aborted", 3: "rate_limit"},
        price=(75000, 150000),
        concurrency=3,
        min_pass_rate=0.3,
        workers=2,
        is_remote=True,
        troubles=(Trouble(kind="dies", at=26),),
    ),
}
