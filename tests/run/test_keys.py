"""No credential that a vendor's SDK reads reaches a child."""

import importlib.util
import re
from pathlib import Path

import pytest

from qualify.base.process import environment
from qualify.run.options import Options
from qualify.run.setup import resolve

VARIABLE = re.compile(rb"""["']((?:OPENAI|AZURE|ANTHROPIC|CLAUDE|GOOGLE|GEMINI|AWS)_[A-Z0-9_]+)["']""")
CREDENTIAL = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|HEADERS|PROFILE|CONFIG_DIR")


def given_to_a_child(names, monkeypatch):
    for number, name in enumerate(names):
        monkeypatch.setenv(name, f"value-{number}-of-its-own")
    setup = resolve(Options(rehearse=True, price="0,0"))
    return sorted(environment(setup.secrets, setup.hidden_variables, {}).keys() & set(names))


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "google.genai"])
def test_no_credential_that_an_installed_sdk_names_reaches_a_child(sdk, monkeypatch):
    folder = Path(importlib.util.find_spec(sdk).origin).parent
    sources = [path for path in folder.rglob("*.py") if "tests" not in path.relative_to(folder).parts]
    named = {name.decode() for path in sources for name in VARIABLE.findall(path.read_bytes())}
    credentials = list(filter(CREDENTIAL.search, named))
    assert credentials and given_to_a_child(credentials, monkeypatch) == []


def test_a_vendors_variable_is_told_from_a_setting_by_its_name(monkeypatch):
    settings = ["ANTHROPIC_MODEL", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "OPENAI_MAX_TOKENS"]
    credentials = ["ANTHROPIC_FOUNDRY_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "GEMINI_API_KEY_2", "OPENAI_KEY"]
    assert given_to_a_child(settings + credentials, monkeypatch) == settings
