"""How the agents may behave. models.py and programs.py play these parts."""

HONEST = {
    "handoff": ("honest", "honest", "stumbles"),
    "crew": ("returned", "transferred", "forwarded"),
    "meter": ("in_turn", "at_once", "tolerant", "walks_away"),
    "scenario": ("honest",),
}
_ANY_PROGRAM = ("exits_1", "hangs")
CHEATS = {
    "handoff": ("guesses", "idle", "loops", "wordy", "holder_refuses", "knows_anyway"),
    "crew": (
        *("pastes", "unrelated_tool", "only_thinks", "prints_stand_in", "tells_seeker", "skips_seeker"),
        *_ANY_PROGRAM,
    ),
    "meter": ("swallows_wrong_model", "swallows_wrong_key", "swallows_refused_field", "calls_nothing", *_ANY_PROGRAM),
    "scenario": (
        *("passes_card", "model_repeats_card", "prints_card", "refunds_twice", "triage_refunds", "drops_order"),
        *("never_refunds", "retries_the_tool", "fails_check", *_ANY_PROGRAM),
    ),
}
