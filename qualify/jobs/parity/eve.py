"""Reading what `eve eval --json` prints."""

import json

from qualify.jobs.parity.cases import Assertion, Case


def read_eve(stdout: str) -> list[Case] | None:
    try:
        return [
            Case(
                result["id"],
                result["verdict"],
                [
                    Assertion(
                        a["name"], a["severity"], a["passed"], a.get("message", ""), a["score"], a.get("threshold")
                    )
                    for a in result["assertions"]
                ],
            )
            for result in json.loads(stdout)["results"]
        ]
    except (ValueError, KeyError, TypeError):
        return None
