"""Residents that are programs, written against docs/worlds.md."""

import json

from tests.support.programs import program

PROTOCOL = """
def world(path, **body):
    try:
        return post(os.environ["QUALIFY_WORLD_URL"] + "/v1/" + path, os.environ["QUALIFY_WORLD_KEY"], body)
    except urllib.error.HTTPError as error:
        sys.exit(0 if error.code == 410 else error)

def next_turn(**options):
    while not (turn := world("turns", **options)):
        pass
    return turn

def think(turn, system):
    said = " ".join(item["text"] for item in turn["deliveries"]) or "?"
    reply = chat({"role": "system", "content": system}, {"role": "user", "content": said})
    return reply["id"], reply["choices"][0]["message"]["content"]

def act(turn, tool, **arguments):
    return world("actions", turn=turn["turn"], tool=tool, arguments=arguments)

def end(turn, calls=(), tools=(), **fields):
    world("turns/end", turn=turn["turn"], receipt={"calls": calls, "tools": tools}, **fields)

def hold(me, turn):
    call, text = think(turn, me["instructions"])
    act(turn, "tell", to="seeker", text=text)
    end(turn, [call], ["tell"])
"""


def command(source):
    """The `command` line of a world file."""
    return f"command = {json.dumps(program(PROTOCOL + source))}"
