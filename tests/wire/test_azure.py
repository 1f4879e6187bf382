"""Azure OpenAI, with the SDK's own Azure client."""

import json
import sys

import openai
import pytest

from qualify.wire import DIALECTS, locate
from tests.support.gateway import through_gateway
from tests.support.running import KEY, evidence, outcomes, qualify, verdicts
from tests.support.upstream import Raw
from tests.wire.samples import event
from tests.wire.samples.openai import ChatSample, ResponsesSample

HELLO = [{"role": "user", "content": "Hello?"}]
VERSION = "2025-04-01-preview"


@pytest.fixture
def on_azure(upstream, monkeypatch):
    """Returns the report, what `scene(sdk)` returned, and what Azure saw."""

    def run(scene, respond=lambda seen: seen.play(), version=VERSION, deployment=None, **options):
        server = upstream(respond)
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)

        async def with_sdk(client):
            async with openai.AsyncAzureOpenAI(
                azure_endpoint=client.variables["AZURE_OPENAI_ENDPOINT"],
                api_key=client.variables["AZURE_OPENAI_API_KEY"],
                azure_deployment=deployment,
                api_version=version,
            ) as sdk:
                try:
                    return await scene(sdk)
                except openai.APIStatusError as error:
                    return error

        return *through_gateway(server, with_sdk, **{"price": None} | options), server.requests

    return run


def chat(model="prod", **fields):
    return lambda sdk: sdk.chat.completions.create(model=model, messages=HELLO, **fields)


def test_every_path_reaches_azure_with_its_version_and_only_the_real_key(on_azure):
    async def scene(sdk):
        await chat("gpt-4o")(sdk)
        await sdk.responses.create(model="gpt-4o", input="Hello?")
        await sdk.embeddings.create(model="text-embedding-3-small", input="Hello?")
        async with openai.AsyncOpenAI(base_url=f"{sdk.base_url}v1", api_key=sdk.api_key) as plain:
            await chat("gpt-4o")(plain)

    report, _, seen = on_azure(scene)
    assert (report.verdict, [each.path.removesuffix(f"?api-version={VERSION}") for each in seen]) == (
        "ok",
        [
            "/openai/deployments/gpt-4o/chat/completions",
            "/openai/responses",
            "/openai/deployments/text-embedding-3-small/embeddings",
            "/openai/v1/chat/completions",
        ],
    )
    assert [VERSION in each.path for each in seen] == [True, True, True, False]
    assert {(each.headers["api-key"], each.headers.get("authorization")) for each in seen} == {(KEY, None)}


def test_the_deployment_in_the_path_decides_and_one_with_no_price_is_told_the_ways_out(on_azure):
    _, error, seen = on_azure(chat("gpt-4o"), deployment="prod")
    assert (error.status_code, seen) == (400, [])
    assert "--model-alias prod=MODEL" in error.message and "--model-price prod=IN,OUT" in error.message


@pytest.mark.parametrize(
    ("options", "verdict", "usd"),
    [
        ({"model_alias": ["prod=gpt-4o"]}, "ok", (20 * 2.5 + 10 * 10) / 1e6),
        ({"model_price": ["prod=1,2"]}, "ok", (20 * 1 + 10 * 2) / 1e6),
        ({"model_alias": ["prod=gpt-4o-mini"]}, "fail", (20 * 0.15 + 10 * 0.6) / 1e6),
    ],
)
def test_a_deployment_costs_what_its_alias_or_its_price_says(on_azure, options, verdict, usd):
    reply = ChatSample().reply("gpt-4o-2024-11-20", ChatSample().usage(20, 10, 30))
    report, _, _ = on_azure(chat(), lambda _: Raw(reply), **options)
    assert (verdicts(report)["upstream.route"], report.budget.committed_usd) == (verdict, pytest.approx(usd))


@pytest.mark.parametrize(
    ("version", "added"), [("2024-06-01", {"max_tokens"}), ("2024-10-21", {"max_completion_tokens", "stream_options"})]
)
def test_a_version_is_sent_only_the_fields_that_it_knows(on_azure, version, added):
    async def scene(sdk):
        return [chunk async for chunk in await chat("gpt-4o", stream=True)(sdk)]

    report, _, (seen,) = on_azure(scene, version=version)
    assert (outcomes(report), seen.body.keys() - {"model", "messages", "stream"}) == (["completed"], added)


def test_a_prompt_that_the_filter_refuses_is_one_failed_attempt(on_azure):
    body = {"error": {"message": "The response was filtered.", "param": "prompt", "code": "content_filter"}}
    report, error, seen = on_azure(chat("gpt-4o"), lambda _: Raw(body, 400))
    assert (error.code, evidence(report).attempts[0].ended.code, len(seen)) == ("content_filter", "content_filter", 1)


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_that_the_filter_stops_is_an_answer_as_on_openai(stream):
    choice = {"index": 0, "delta" if stream else "message": {"content": "Once"}, "finish_reason": "content_filter"}
    response = ResponsesSample().reply("", None)
    response |= {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    bodies = {
        "azure-chat": {"choices": [choice]},
        "azure-responses": {"type": "response.incomplete", "response": response} if stream else response,
    }
    for api, body in bodies.items():
        reply = DIALECTS[api].read(event(body) if stream else json.dumps(body).encode(), streamed=stream)
        assert (reply.error, reply.cut_off, bool(reply.text)) == (None, False, True)


@pytest.mark.parametrize(
    ("path", "headers", "api"),
    [
        ("/v1/deployments/prod/chat/completions", {"api-key": "k"}, "azure-chat"),
        ("/v1/responses", {"api-key": "k"}, "azure-responses"),
        ("/v1/responses", {"api-key": "k", "authorization": "Bearer k"}, "responses"),
        ("/azure/openai/deployments/../chat/completions", {}, None),
        ("/azure/openai/deployments/prod/responses", {}, None),
    ],
)
def test_an_address_is_azures_by_its_path_or_by_its_keys_header(path, headers, api):
    assert locate("POST", path, headers, {}).dialect is DIALECTS.get(api)


PROGRAM = """
import os, openai
name, hello = os.environ["AZURE_OPENAI_DEPLOYMENT"], [{"role": "user", "content": "What is 2 + 3?"}]
assert not [value for value in os.environ.values() if "REAL" in value]
azure = openai.AzureOpenAI(api_version="2025-04-01-preview")
print(
    "".join(c.choices[0].delta.content or "" for c in azure.chat.completions.create(model=name, messages=hello, stream=True)),
    azure.responses.create(model=name, input=hello).output_text,
    azure.responses.input_tokens.count(model=name, input=hello).input_tokens > 0,
    len(azure.embeddings.create(model="text-embedding-3-small", input="Hi.", dimensions=4).data[0].embedding),
    openai.chat.completions.create(model="gpt-6-luna", messages=hello).choices[0].message.content,
)
"""


def test_a_program_rehearses_on_azure_and_the_modules_own_client_still_means_openai(monkeypatch, tmp_path):
    for name, value in {"DEPLOYMENT": "prod", "API_KEY": KEY, "AD_TOKEN": "REAL", "KEY_EAST": "REAL"}.items():
        monkeypatch.setenv(f"AZURE_OPENAI_{name}", value)
    flags = ("--rehearse", "--model-alias", "prod=gpt-4o", "--directory", tmp_path / "run")
    result = qualify("meter", *flags, "--", sys.executable, "-c", PROGRAM)
    assert (result.returncode, "5 5 True 4 5" in result.stdout) == (0, True), result.stdout + result.stderr
    calls = json.loads((tmp_path / "run" / "report.json").read_text())["calls"]
    assert [call["model"] for call in calls] == ["prod", "prod", "text-embedding-3-small", "gpt-6-luna"]
