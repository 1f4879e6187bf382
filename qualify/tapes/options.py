"""The flags for recording and replaying."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class TapeOptions:
    """Which tape a run of a user's own command writes, and which one it is answered from."""

    record: Path | str | None = flag(
        None,
        "Write the calls to a tape, or a suite's to a folder. Tapes hold content.",
        "TAPE",
        Path,
        affects_result=False,
    )
    replay: Path | str | None = flag(
        None, "Answer from a tape, a folder of them or a run's directory: no key, no cost.", "TAPE|DIR", Path
    )
    live_after_drift: bool = flag(False, "Send what is not on the tape upstream, and don't fail for it.")
    ignore: Sequence[str] = flag((), "Text that may differ from the tape's, beside the time and new ids.", "REGEX")
