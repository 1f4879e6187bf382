"""The real keys in qualify's own environment, and the providers that they are for."""

import os
import re
from urllib.parse import urlsplit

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
# Where a Python child may not connect by itself. A name that starts with a dot stands for every host below it.
PROVIDER_HOSTS = (
    *(urlsplit(wire.default_url).hostname for wire in WIRES if wire.default_url),
    ".api.openai.com",
    ".openai.azure.com",
    ".services.ai.azure.com",
    "ai-gateway.vercel.sh",
    "api.cerebras.ai",
    "api.cohere.ai",
    "api.cohere.com",
    "api.deepinfra.com",
    "api.deepseek.com",
    "api.fireworks.ai",
    "api.groq.com",
    "api.mistral.ai",
    "api.moonshot.ai",
    "api.perplexity.ai",
    "api.sambanova.ai",
    "api.together.ai",
    "api.together.xyz",
    "api.voyageai.com",
    "api.x.ai",
    "dashscope-intl.aliyuncs.com",
    "dashscope.aliyuncs.com",
    "integrate.api.nvidia.com",
    "openrouter.ai",
)
SECRET_VARIABLES = (
    *(name for wire in WIRES for name in (*wire.key_variables, *wire.secret_variables)),
    *(f"{provider}_API_KEY" for provider in _OTHER_PROVIDERS),
    "AWS_BEARER_TOKEN_BEDROCK",
)
_VARIABLE_NAME = re.compile("[A-Z_][A-Z0-9_]*|[a-z_]+")  # Anything else may be a key, and is never echoed.


def from_environment(*names: str) -> list[str]:
    """Return the values of those variables that are set and not blank."""
    return [value for name in names if (value := os.environ.get(name, "").strip())]


def find_key(wire: Wire, named: str | None) -> tuple[str, str]:
    """Return a wire's key and, if there is no usable one, why not. `named` is the variable that the user chose."""
    variables = (named,) if named else wire.key_variables
    variable = next(filter(from_environment, variables), variables[0])
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        return "", f"the key in {variable} has a line break or a character that is not ASCII"
    if not key and not _VARIABLE_NAME.fullmatch(variable):
        return "", "--api-key-env must name an environment variable that is set, and not be the key itself"
    return key, "" if key else f"no key in {' or '.join(variables)}"


def missing_key_advice(home: Wire) -> str:
    """Tell a user who has no key for this wire what to do, such as to use another wire whose key is set."""
    for api, client in CLIENTS.items():
        wire = client.dialect.wire
        if wire is not home and (found := [name for name in wire.key_variables if from_environment(name)]):
            return f"set it, or pass --api {api} to use {found[0]}"
    return "set it, or try --rehearse, which needs no key and no network"
