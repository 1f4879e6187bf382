"""Values for the variables that a child must not have.

Removing one is not enough. `load_dotenv()` and its like fill in whatever is missing, so a `.env` file would bring the
real key back. They leave alone a variable that is set, even to nothing.
"""

import os
import re

from qualify.base.process import is_withheld
from qualify.run.setup import Setup
from qualify.wire import WIRES

_PLAIN_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
_ADDRESS_ENDINGS = ("_BASE", "_URL")
# Older Anthropic clients send this beside the key even when it is empty, and an empty header is not HTTP.
_TAKES_THE_RUNS_KEY = "ANTHROPIC_AUTH_TOKEN"
# With any value here, even an empty one, Azure's clients ignore their API key or refuse to start.
_MUST_STAY_UNSET = "AZURE_OPENAI_AD_TOKEN"


def placeholders(setup: Setup, origin: str, key: str) -> dict[str, str]:
    """Return a harmless value for each hidden variable, also for those that only a `.env` file may have.

    Most are empty. Another name for a provider's address gets the gateway's, since a client may prefer that name.
    """
    hidden = setup.hidden_variables
    known = [name for name in hidden if _PLAIN_NAME.fullmatch(name)]
    present = [name for name, value in os.environ.items() if is_withheld(name, value, setup.secrets, hidden)]
    values = dict.fromkeys([*known, *present], "")
    for wire in WIRES:
        for name in wire.diverting_variables:
            if name in values and name.endswith(_ADDRESS_ENDINGS):
                values[name] = origin + wire.prefix
    values[_TAKES_THE_RUNS_KEY] = key
    del values[_MUST_STAY_UNSET]
    return values
