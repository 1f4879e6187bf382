"""Calls that cost nothing: they are relayed, and tell a program nothing that the checks did not see."""

import sys

import openai
import pytest

from qualify.gateway.planting import Plant
from tests.gateway.test_routes import serve_on
from tests.support.gateway import MODEL, question, through_gateway
from tests.support.running import outcomes, qualify
from tests.support.upstream import Raw
from tests.wire import samples

FLAGGED = {"id": "modr-1", "model": "omni-moderation-latest", "results": [{"flagged": True}]}


def flagging(seen):
    return Raw(FLAGGED) if seen.path.endswith("/moderations") else seen.play()


def key_of(client, name, **more):
    return {"authorization": f"Bearer {client.run.gateway.issue_key(client.run.setup.caller(name, **more))}"}


def test_moderation_is_relayed_and_is_neither_an_attempt_nor_a_sign_of_life(upstream):
    report, result = through_gateway(upstream(flagging), lambda client: client.sdk.moderations.create(input="Hi"))
    assert (result.results[0].flagged, report.calls, report.verdict) == (True, [], "unknown")


@pytest.mark.parametrize("body", [{"model": "mistral-moderation-latest"}, {"model": MODEL}, {"tools": []}])
def test_moderation_that_may_be_billed_is_refused(upstream, body):
    server = upstream(flagging)
    report, response = through_gateway(server, lambda client: client.http.post("/moderations", json=body))
    assert (response.status_code, outcomes(report), server.requests) == (400, ["refused"], [])


def test_a_stored_reply_is_fetched_and_deleted_with_its_query(upstream):
    async def scene(client):
        made = await client.sdk.responses.create(**question("responses"))
        await client.sdk.responses.retrieve(made.id, include=["reasoning.encrypted_content"])
        await client.sdk.responses.input_items.list(made.id, limit=2)
        await client.sdk.responses.delete(made.id)

    server = upstream()
    report, _ = through_gateway(server, scene)
    assert (report.verdict, report.budget.attempts) == ("ok", 1)
    assert server.bodiless == [
        "GET /v1/responses/reply-1?include%5B%5D=reasoning.encrypted_content",
        "GET /v1/responses/reply-1/input_items?limit=2",
        "DELETE /v1/responses/reply-1",
    ]


def test_a_rehearsal_answers_them_in_the_sdks_own_types():
    async def scene(client):
        sdk = client.sdk.with_options(_extra_kwargs={"_strict_response_validation": True})
        moderated = await sdk.moderations.create(input=["a", "b"])
        made = await sdk.responses.create(model=MODEL, input="Hello?")
        assert await sdk.responses.retrieve(made.id) == made
        assert (await sdk.responses.input_items.list(made.id)).data[0].content[0].text == "Hello?"
        await sdk.responses.delete(made.id)
        with pytest.raises(openai.NotFoundError):
            await sdk.responses.retrieve(made.id)
        return [result.flagged for result in moderated.results]

    report, flags = through_gateway(None, scene)
    assert (report.verdict, flags) == ("ok", [False, False])


@pytest.mark.xdist_group("anthropic")
def test_a_model_list_keeps_every_filter_and_no_key(anthropic, upstream, monkeypatch):
    server = serve_on(monkeypatch, samples.load()["anthropic"].dialect.wire, upstream())

    async def scene(client):
        url, key = client.variables["ANTHROPIC_BASE_URL"], client.variables["ANTHROPIC_API_KEY"]
        async with anthropic.AsyncAnthropic(base_url=url, api_key=key) as sdk:
            await sdk.models.list(lifecycle=["active", "retired"], extra_query={"key": key, "_method": "POST"})

    through_gateway(server, scene)
    assert server.bodiless == ["GET /v1/v1/models?lifecycle%5B%5D=active&lifecycle%5B%5D=retired"]


def test_another_callers_reply_is_not_fetched(upstream):
    async def scene(client):
        await client.post("responses")
        return await client.http.get("/responses/reply-1", headers=key_of(client, "other"))

    server = upstream()
    report, response = through_gateway(server, scene)
    assert (response.status_code, outcomes(report), server.bodiless) == (400, ["completed", "refused"], [])


def test_a_reply_that_the_evidence_has_only_part_of_is_not_fetched(upstream):
    async def scene(client):
        async with await client.sdk.responses.create(**question("responses", stream=True)) as stream:
            path = f"/responses/{(await anext(stream)).response.id}"
            while_open = await client.http.get(path)
        await client.run.gateway.drained()
        return while_open.status_code, (await client.http.get(path)).status_code

    server = upstream(lambda seen: seen.trickle(b": wait\n\n", first=next(seen.play().body)))
    assert (through_gateway(server, scene)[1], server.bodiless) == ((400, 400), [])


@pytest.mark.parametrize("path", ["/responses/reply-1", "/responses/reply-1/input_items"])
def test_a_planted_fact_is_not_read_out_of_a_stored_prompt(upstream, path):
    async def scene(client):
        headers = key_of(client, "holder", plants=[Plant("code", "ZX-90210")])
        await client.http.post("/responses", json=question("responses", instructions="Be brief."), headers=headers)
        server.fetched = {"instructions": server.requests[0].body["instructions"]}
        return await client.http.get(path, headers=headers)

    server = upstream()
    _, response = through_gateway(server, scene)
    assert "ZX-90210" in server.fetched["instructions"] and response.json() == {"instructions": "Be brief."}


GUARDED = """
import json, os, sys, urllib.request

def post(path, body):
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    return urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, body and json.dumps(body).encode(), headers))

made = json.load(post("/responses", {"model": "gpt-6-luna", "input": "Hi"}))
post("/moderations", {"input": "Hi"}) if sys.argv[1] == "moderate" else post("/responses/" + made["id"], None)
post("/responses", {"model": "gpt-6-luna", "input": "Bye"})
"""


def meter(*flags, then="moderate"):
    return qualify("meter", "--price", "1,1", *flags, "--", sys.executable, "-S", "-c", GUARDED, then)


def test_a_replay_makes_up_no_moderation_that_a_real_provider_gave(upstream):
    assert meter("--base-url", upstream(flagging).url, "--record", "real.tape").returncode == 0
    replayed = meter("--replay", "real.tape")
    assert replayed.returncode == 2 and "a tape holds no moderation" in replayed.stdout + replayed.stderr
    assert meter("--replay", "real.tape", "--allow-field", "moderations").returncode == 0


@pytest.mark.parametrize(("then", "code"), [("moderate", 0), ("fetch", 2)])
def test_a_rehearsals_tape_replays_its_moderation_and_blames_no_program_for_a_fetch(then, code):
    assert meter("--rehearse", "--record", "scripted.tape", then=then).returncode == 0
    assert meter("--replay", "scripted.tape", then=then).returncode == code
