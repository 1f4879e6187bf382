"""Several wires and models under one budget, each at its own price."""

import asyncio
import json
import math
import shlex
import sys
from collections import Counter
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from random import Random

import pytest
from genai_prices import Usage, calc_price

from qualify import UsageError
from qualify.gateway.prices import find_listing
from qualify.run.children import RunChild
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.wire import DIALECTS, WIRES
from qualify.world.spec import RouteTable
from tests.support.gateway import through_gateway
from tests.support.programs import program
from tests.support.running import KEY, evidence, qualify
from tests.support.upstream import Raw, events
from tests.wire import samples

SAMPLES = samples.load()
THREE = [SAMPLES[api] for api in ("chat", "anthropic", "gemini")]


def post(client, sample, model=None, stream=False, cap=2000, **fields):
    wire, model = sample.dialect.wire, model or sample.model
    url, key = client.variables[wire.url_variable] + sample.path(model, stream), client.variables[wire.key_variables[0]]
    headers = {sample.key_header: "Bearer " * (sample.key_header == "authorization") + key}
    return client.http.post(url, json=sample.request(model, stream, cap) | fields, headers=headers)


def serve_on(monkeypatch, wire, server):
    monkeypatch.setenv(wire.url_variable, server.url)
    monkeypatch.setenv(wire.key_variables[0], f"{KEY}-{wire.name}")
    return server


def test_many_clients_on_three_wires_are_billed_no_more_than_was_committed_nor_that_above_the_limit(
    upstream, monkeypatch
):
    rates, bill = {"chat": (1, 4), "anthropic": (3, 15), "gemini": (2, 9)}, []

    def provider(sample):
        def respond(seen):
            chance = Random(f"{sample.api} {seen.number}")
            read, written = len(json.dumps(seen.body)) // 3, chance.randint(1, min(sample.caps(seen.body)))
            fate = chance.choice(["served"] * 5 + ["limited", "broken", "no usage"])
            if fate == "limited":
                return Raw(sample.error(429, "slow down"), 429)
            bill.append(1000 * (read * rates[sample.api][0] + written * rates[sample.api][1]))
            said = sample.model, None if fate == "no usage" else sample.usage(read, written, read + written)
            if fate == "broken":
                return events(*sample.events(*said)[:2], None) if seen.streamed else Raw(sample.error(500, "no"), 500)
            return events(*sample.events(*said)) if seen.streamed else Raw(sample.reply(*said))

        return serve_on(monkeypatch, sample.dialect.wire, upstream(respond))

    async def crowd(client):
        async def one(n):
            return [
                (await post(client, THREE[n % 3], stream=n % 2 == 0, cap=100 + 3 * n)).status_code for _ in range(3)
            ]

        return Counter(status for statuses in await asyncio.gather(*map(one, range(33))) for status in statuses)

    servers = list(map(provider, THREE))
    prices = [f"{sample.model}={rates[sample.api][0]},{rates[sample.api][1]}" for sample in THREE]
    report, statuses = through_gateway(servers[0], crowd, model_price=prices, budget_usd=0.05, max_attempts=None)
    assert 0.016e9 < sum(bill) <= evidence(report).committed_nanousd <= 0.05e9
    assert statuses[402] and statuses[429] and report.check("limits.held").verdict == "ok"
    assert {row.model: row.calls for row in report.models} == {
        s.model: len(server.requests) for s, server in zip(THREE, servers, strict=True)
    }
    for sample, server in zip(THREE, servers, strict=True):
        keys = {value.split()[-1] for seen in server.requests for value in seen.headers.values() if KEY in value}
        assert keys == {f"{KEY}-{sample.dialect.wire.name}"}


def openai_usage(read, written, **details):
    return {"usage": {"prompt_tokens": read, "completion_tokens": written, "prompt_tokens_details": details}}


ANTHROPIC_CACHE = {
    "input_tokens": 100,
    "cache_read_input_tokens": 700,
    "cache_creation_input_tokens": 201,
    "cache_creation": {"ephemeral_5m_input_tokens": 150, "ephemeral_1h_input_tokens": 51},
    "output_tokens": 77,
}
GEMINI_CACHE = {
    "promptTokenCount": 1001,
    "cachedContentTokenCount": 700,
    "candidatesTokenCount": 70,
    "thoughtsTokenCount": 7,
}


@pytest.mark.parametrize(
    ("api", "model", "said", "units", "context"),
    [
        ("chat", "gpt-6-luna", openai_usage(1001, 77), {}, {}),
        (
            "chat",
            "gpt-6-luna",
            openai_usage(1001, 77, cached_tokens=700, cache_write_tokens=201),
            {"cache_read_tokens": 700, "cache_write_tokens": 201},
            {},
        ),
        ("chat", "gpt-6-luna", openai_usage(300_001, 77), {"input_tokens": 300_001}, {}),
        ("chat", "gpt-6-luna", openai_usage(1001, 77) | {"service_tier": "flex"}, {}, {"service_tier": "flex"}),
        ("anthropic", "claude-haiku-4-5", {"usage": {"input_tokens": 1001, "output_tokens": 77}}, {}, {}),
        (
            "anthropic",
            "claude-haiku-4-5",
            {"usage": ANTHROPIC_CACHE},
            {"cache_read_tokens": 700, "cache_write_tokens": 201, "cache_write_1h_tokens": 51},
            {},
        ),
        ("gemini", "gemini-2.5-pro", {"usageMetadata": GEMINI_CACHE}, {"cache_read_tokens": 700}, {}),
        (
            "gemini",
            "gemini-2.5-pro",
            {"usageMetadata": {"promptTokenCount": 300_001, "candidatesTokenCount": 77}},
            {"input_tokens": 300_001},
            {},
        ),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_settled_cost_is_genai_prices_own_to_the_nanodollar(
    upstream, monkeypatch, api, model, said, units, context, stream
):
    sample, wire = SAMPLES[api], DIALECTS[api].wire
    stream &= len(said) == 1
    reply = events(*sample.events(model, *said.values())) if stream else Raw(sample.reply(model, None) | said)
    server = serve_on(monkeypatch, wire, upstream(lambda seen: reply))
    monkeypatch.setattr(
        type(wire), "listed_url", lambda *_: (wire.default_url, Decimal(1))
    )  # As if it were the vendor.
    units = {"input_tokens": 1001, "output_tokens": 77} | units
    text = "x" * units["input_tokens"]
    long = {"contents": [{"parts": [{"text": text}]}]} if api == "gemini" else {"messages": [{"content": text}]}
    report, _ = through_gateway(
        server, lambda client: post(client, sample, model, stream, **long), price=None, budget_usd=5
    )
    terms = {"price_context": context, "genai_request_timestamp": datetime.fromisoformat(report.started_at)}
    listed = calc_price(Usage(**units), model, provider_id=wire.listed_as, **terms).total_price
    assert (report.verdict, evidence(report).committed_nanousd) == ("ok", math.ceil(listed * 10**9))
    assert report.calls[0].usage == {name: units[name] for name in ("input_tokens", "output_tokens")}


def test_a_regional_host_costs_a_tenth_more_and_a_fee_for_each_request_is_reserved():
    own, regional = (
        find_listing("gpt-6-luna", DIALECTS["chat"], f"https://{part}api.openai.com/v1").worst for part in ("", "eu.")
    )
    assert regional.cost_nanousd(10**6, 10**6) == own.cost_nanousd(10**6, 10**6) * 11 // 10
    assert find_listing("sonar", DIALECTS["chat"], "https://api.perplexity.ai").worst.cost_nanousd(0, 0) >= 5_000_000


def test_an_unlisted_host_is_taken_to_charge_the_most_that_anyone_does_and_the_report_says_so(upstream):
    server = upstream(lambda seen: Raw(THREE[0].reply("gpt-oss-120b", THREE[0].usage(100, 0, 100))))
    report, _ = through_gateway(
        server, lambda client: post(client, THREE[0], "gpt-oss-120b"), model="gpt-oss-120b", price=None
    )
    assert report.budget.committed_usd >= 100 * 0.35 / 1e6 and report.models[0].price_assumed
    assert "price of gpt-oss-120b is assumed" in report.notes[0]


@pytest.mark.parametrize(
    ("api", "model", "options", "says"),
    [
        ("chat", "gpt-6-sol", {}, "--allow-model"),
        ("chat", "gpt-6-sol", {"allow_model": ["gpt-6-*"]}, None),
        ("anthropic", "claude-haiku-4-5", {}, None),
        ("anthropic", "claude-haiku-4-5", {"allow_model": ["gpt-*"]}, "admits only 'gpt-*' for Anthropic Messages,"),
        ("chat", "gpt-6-sol", {"allow_model": ["o*"]}, "admits only 'gpt-6-luna' or 'o*' for"),
        ("gemini", "mine", {"price": None}, "--model-price mine=IN,OUT"),
        ("gemini", "mine", {"price": None, "model_price": ["mine=1,2"]}, None),
        ("chat", "gpt-6-sol", {"allow_model": ["*"], "extra_body": {"service_tier": "priority"}}, "--model-price"),
    ],
)
def test_a_model_is_admitted_if_it_is_allowed_and_has_a_price(api, model, options, says):
    report, response = through_gateway(None, lambda client: post(client, SAMPLES[api], model), **options)
    assert (response.status_code, report.calls[0].model) == (400 if says else 200, model)
    assert (says or "") in response.text


def test_a_call_on_a_wire_with_no_key_is_refused_by_the_name_of_its_variable(upstream, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", (server := upstream()).url)
    report, response = through_gateway(server, lambda client: post(client, THREE[1]))
    assert ("ANTHROPIC_API_KEY" in response.json()["error"]["message"], report.verdict, server.requests) == (
        True,
        "unknown",
        [],
    )


def test_with_only_anthropics_key_the_message_says_how_to_use_it(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with pytest.raises(UsageError, match=r"OPENAI_API_KEY.*--api anthropic"):
        resolve(Options(), needs_home=True)


def test_a_command_may_be_locked_to_an_embedding_model_and_residents_may_not(handoff):
    model = "text-embedding-3-small"

    async def scene(client):
        return [(await post(client, SAMPLES[api], model)).status_code for api in ("embeddings", "chat")]

    report, statuses = through_gateway(None, scene, model=model, price=None)
    assert (statuses, report.budget.committed_usd > 0) == ([200, 400], True)
    with pytest.raises(UsageError, match="no price"):
        handoff(model=model)


@pytest.mark.parametrize("setting", [{"base_url": "http://127.0.0.1:9/v1"}, {"api_key_env": "MINE"}])
def test_a_worlds_address_or_key_is_not_used_for_another_wire(monkeypatch, setting):
    for name in ("ANTHROPIC_API_KEY", "MINE"):
        monkeypatch.setenv(name, KEY)
    with pytest.raises(UsageError, match=f"{next(iter(setting))} is for OpenAI"):
        resolve(Options(api="anthropic", price="1,1"), RouteTable(**setting))
    assert resolve(Options(price="1,1"), RouteTable(api="anthropic", **setting)).route.api == "anthropic"


def test_a_command_that_made_no_call_is_told_of_every_wires_variable():
    report, _ = through_gateway(
        None, lambda client: RunChild(client.run, "command", ["true"], {}, stdout=None, stderr=None).wait()
    )
    assert all(wire.url_variable in report.next_step for wire in WIRES)


@pytest.mark.parametrize(("api", "model"), [("chat", "claude-haiku-5-5"), ("anthropic", "mine")])
def test_a_rehearsal_lists_a_model_of_the_wire_that_is_asked(api, model):
    def scene(client):
        return client.http.get(client.variables["ANTHROPIC_BASE_URL"] + "/v1/models")

    _, response = through_gateway(None, scene, api=api, model="mine")
    assert [each["id"] for each in response.json()["data"]] == [model]


ON_EVERY_WIRE = """
print(dict(os.environ))
ask()
post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", os.environ["ANTHROPIC_API_KEY"], {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": []})
post(os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1beta/models/gemini-2.5-pro:generateContent?key=" + os.environ["GEMINI_API_KEY"], "", {"contents": []})
"""


@pytest.mark.parametrize("how", ["rehearsed", "live", "in a gate"])
def test_no_real_key_reaches_a_child_and_a_rehearsal_reaches_no_provider(upstream, monkeypatch, how):
    server = upstream()
    for wire in WIRES:
        serve_on(monkeypatch, wire, server)
    for name in ("ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "AZURE_OPENAI_AD_TOKEN", "MISTRAL_API_KEY"):
        monkeypatch.setenv(name, f"{KEY}-{name}")
    arguments = ["meter", *["--rehearse"] * (how == "rehearsed"), "--", *program(ON_EVERY_WIRE)]
    if how == "in a gate":
        step = shlex.join([sys.executable, "-m", "qualify", *arguments])
        Path("gate.toml").write_text(f"[[step]]\nname = 'a'\nlive = true\nrun = {json.dumps(step)}")
        arguments = ["gate", "gate.toml", "--live"]
    result = qualify(arguments[0], "--json", "--directory", "run", *arguments[1:])
    assert (result.returncode, len(json.loads(result.stdout)["models"])) == (0, 3), result.stdout
    assert len(server.requests) == (0 if how == "rehearsed" else 3)
    kept = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file()) + result.stderr.encode()
    assert b"QUALIFY_MODEL" in kept and KEY.encode() not in kept and b"[redacted]" not in kept


def test_the_same_usage_is_billed_anew_when_an_off_peak_price_ends():
    chat = DIALECTS["chat"]
    listing = find_listing("deepseek-chat-v3-0324", chat, "https://api.deepseek.com")
    reply = chat.read_body({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 1000}})
    times = [datetime.fromisoformat(f"2026-01-05T{time}Z") for time in ("00:29:59", "00:30:00", "16:30:00")]
    billed = [listing.bill_nanousd(chat, reply, reply.usage, at.timestamp(), long_cache=False) for at in times]
    usage = Usage(input_tokens=1000, output_tokens=1000)
    listed = [
        calc_price(usage, "deepseek-chat-v3-0324", provider_id="deepseek", genai_request_timestamp=at) for at in times
    ]
    assert billed == [math.ceil(each.total_price * 10**9) for each in listed]
    assert billed[0] != billed[1]
