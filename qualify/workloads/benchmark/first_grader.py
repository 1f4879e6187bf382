"""The `exact` grader of the first release, on which stored results depend. Nothing here may ever change.

Every ledger's hashes are made of its spelling. And a ledger may hold outcomes that it graded: `compare` sets those
beside a newer run only if it would have graded that run alike, or a change of grader would pass for a better target.
The ledger holds no replies, so each run counts the items on which the two graders differ while it has them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal


def first_grader_spelling(answer: str) -> str:
    """Return the form in which that grader compared an answer."""
    text = " ".join(unicodedata.normalize("NFKC", answer).casefold().split()).removesuffix(".")
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,15})(\.[0-9]{1,12})?", text):
        return f"{Decimal(text).normalize() + 0:f}"
    return text


def first_grader_accepts(expected: str, whole_replies: Sequence[str]) -> bool:
    """Return whether that grader would call an item correct. It read the whole of each reply, reasoning included."""
    answers = Counter(map(first_grader_spelling, whole_replies))
    return answers.most_common(1)[0][0] == first_grader_spelling(expected)
