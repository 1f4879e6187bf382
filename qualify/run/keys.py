"""The real keys in qualify's own environment."""

import os
import re

from qualify.wire import CLIENTS, WIRES, Wire

# Providers whose own variables the gateway does not take. A child that had one could spend around the budget.
_OTHER_PROVIDERS = (
    "AI_GATEWAY",
    "AZURE",
    "AZURE_AI",
    "CEREBRAS",
    "CO",
    "COHERE",
    "DASHSCOPE",
    "DEEPINFRA",
    "DEEPSEEK",
    "FIREWORKS",
    "FIREWORKS_AI",
    "GROQ",
    "MISTRAL",
    "MOONSHOT",
    "NVIDIA",
    "OPENROUTER",
    "PERPLEXITY",
    "PERPLEXITYAI",
    "SAMBANOVA",
    "TOGETHER",
    "TOGETHERAI",
    "VOYAGE",
    "XAI",
)
SECRET_VARIABLES = (
    *(name for wire in WIRES for name in (*wire.key_variables, *wire.secret_variables)),
    *(f"{provider}_API_KEY" for provider in _OTHER_PROVIDERS),
    "AWS_BEARER_TOKEN_BEDROCK",
)


def from_environment(*names: str) -> list[str]:
    return [value for name in names if (value := os.environ.get(name, "").strip())]


def find_key(wire: Wire, named: str | None) -> tuple[str, str]:
    """The key, which may be empty, and what to say if it is needed and is not there."""
    variables = (named,) if named else wire.key_variables
    key, variable = next(((key, name) for name in variables for key in from_environment(name)), ("", variables[0]))
    if not (key.isascii() and key.isprintable()):
        return "", f"the key in {variable} has a line break or a character that is not ASCII"
    if not key and not re.fullmatch("[A-Z_][A-Z0-9_]*|[a-z_]+", variable):
        return "", "--api-key-env must name an environment variable that is set, and not be the key itself"
    return key, "" if key else f"no key in {' or '.join(variables)}"


def other_ways(home: Wire) -> str:
    """For a run that lacks its key."""
    for api, client in CLIENTS.items():
        wire = client.dialect.wire
        if wire is not home and (found := [name for name in wire.key_variables if from_environment(name)]):
            return f"set it, or pass --api {api} to use {found[0]}"
    return "set it, or try --rehearse, which needs no key and no network"
