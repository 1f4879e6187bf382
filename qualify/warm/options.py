"""The flag for warm starts."""

from dataclasses import dataclass

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class WarmOptions:
    """Whether a campaign's runs are forked from a Python that has their libraries loaded."""

    warm: bool = flag(False, "Import a Python crew's libraries once, and fork each run.", affects_result=False)
