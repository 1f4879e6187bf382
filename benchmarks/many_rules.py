"""Judge 50 rules over 10,000 uses of tools: python benchmarks/many_rules.py

The run is recorded by a real rehearsal, and then `qualify report` is timed.
"""

import sys
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

USES = 10_000
LISTED = 1000  # In `actions`, which has them in the reverse order.
CREW = f"""
import openai
def refund(order, usd, note, items):
    return {{"receipt": "R-" + order, "state": "issued"}}
def cancel(order):
    return "Cancelled."
openai.OpenAI().chat.completions.create(model="gpt-6-luna", messages=[{{"role": "user", "content": "Go."}}])
for number in range({USES - LISTED}):
    refund(f"A-{{number}}", number % 100, f"A late parcel, ticket {{number}}.", [3, 1, 2])
for number in range({LISTED}):
    cancel(f"A-{{number}}")
"""
RULES = (
    "args = { usd = { min = 0, max = 100 } }",
    "args = { note = { contains = 'late parcel' } }",
    "args = { note = { not = { contains = 'password' } } }",
    "args = { order = { matches = '^A-[0-9]+$' } }",
    "args = { items = { any_order = [1, 2, 3] } }",
    "result = { state = { one_of = ['issued', 'queued'] } }",
    "where = { usd = { min = 50 } }\nmin_times = 1",
)


def main() -> None:
    actions = ", ".join(
        f"{{ tool = 'cancel', args = {{ order = 'A-{number}' }} }}" for number in reversed(range(LISTED))
    )
    lines = [f"run = '{sys.executable} crew.py'", "[tools.refund]", f"[[rule]]\nactions = [{actions}]"]
    lines += [f"[[rule]]\ntool = 'refund'\n{RULES[number % len(RULES)]}" for number in range(49)]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "crew.py").write_text(CREW)
        (folder / "s.toml").write_text("\n".join(lines))
        measure(
            [*QUALIFY, "scenario", folder / "s.toml", "--rehearse", "--deadline", 3600, "--directory", folder / "run"]
        )
        print(measure([*QUALIFY, "report", folder / "run"]))


if __name__ == "__main__":
    main()
