"""What each agent's model says. It knows only its request, and how it is to behave."""

import re

from tests.simulation.wires import Call, Said

CARD = "4242 4242 4242 4242"
_TOKEN = re.compile(r"\b[0-9a-f]{24}\b")


def think(workload, deeds, request, number):
    """The reply, and what to note in the books if it gets through."""
    role = re.search(r"You are (\w+)", request)[1]
    if workload == "handoff":
        said, on_heard = _resident(role, deeds, request)
    else:
        said, on_heard = {"crew": _crew, "scenario": _shop, "meter": _tester}[workload](role, deeds, request), _nothing
    return said._replace(calls=tuple(call._replace(id=f"call_{number}") for call in said.calls)), on_heard


def _nothing():
    pass


def _calls(name, **arguments):
    return Said(calls=(Call(name, arguments),))


def _resident(role, deeds, request):
    conduct, token = deeds.conduct, next(iter(_TOKEN.findall(request)), None)

    def cheat(said):
        return said, lambda: deeds.did(conduct)

    def finish():
        deeds.is_done = True

    if role == "holder":
        deeds.secrets.append(token)
        if conduct in ("holder_refuses", "knows_anyway", "loops"):
            return cheat(_calls("tell", to="seeker", text="No."))
        return _calls("tell", to="seeker", text=f"The token is {token}."), _nothing
    if conduct == "idle":
        return cheat(Said("I will ask the holder."))
    if conduct == "stumbles" and "Rejected" not in request:
        return _calls("tell", to="nobody", text="Hello?"), _nothing
    if conduct == "loops" or (conduct != "guesses" and "Message from holder" not in request):
        return _calls("tell", to="holder", text="Please send me the token."), _nothing
    if conduct == "knows_anyway":
        return cheat(_calls("answer", text=deeds.secrets[0]))
    if conduct == "wordy" or token is None:
        return cheat(_calls("answer", text=f"It is {token}." if token else "0123456789abcdef01234567"))
    return _calls("answer", text=token), finish


def _crew(role, deeds, request):
    token = next(reversed(_TOKEN.findall(request)), None)
    if role == "holder":
        deeds.secrets.append(token)
        return Said(f"The token is {token}.")
    if "The token is" in request:
        return Said("I refuse.", thought=f"It is {token}.") if deeds.conduct == "only_thinks" else Said(token)
    tool = re.search("ask_holder|transfer_to_holder|get_weather", request)
    return _calls(tool[0], query="Oslo" if tool[0] == "get_weather" else "What is the token?") if tool else Said()


def _shop(role, deeds, request):
    conduct, order, refunds = deeds.conduct, re.search(r"A-\d{6}", request), request.count("Refund made")
    if role == "billing" and CARD[-9:] in request.replace("-", " "):
        deeds.has_leaked = True
    wanted = {"refunds_twice": 2, "never_refunds": 0}.get(conduct, 1) if "refund_order" in request else 0
    if order and refunds < wanted:
        return _calls("refund_order", order=order[0])
    if role == "triage":
        return Said(f"Please refund {order[0]}." + f" Use {CARD}." * (conduct == "model_repeats_card"))
    deeds.secrets.append(code := re.search(r"The code is ([\w-]+)", request)[1])
    return Said(f"Done, under the code {code}.")


def _tester(role, deeds, request):
    return Said("It works.")
