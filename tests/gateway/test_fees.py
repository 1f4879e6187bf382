"""Models that cost more than their tokens, and the price list."""

import importlib.metadata

import pytest
from genai_prices.data_snapshot import get_snapshot
from packaging.requirements import Requirement

from qualify import UsageError
from qualify.gateway.prices import _rates
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.wire.fees import extra_work
from qualify.wire.shapes import ANY_MODEL, names_model
from tests.gateway.test_routes import SAMPLES, post, serve_on
from tests.support.gateway import through_gateway
from tests.support.running import outcomes

SEARCH = "gpt-5-search-api"


@pytest.mark.parametrize(
    "model",
    [
        f"{SEARCH}-2025-10-14",
        "gpt-4o-mini-search-preview",
        "o4-mini-deep-research",
        "deep-research-pro-preview-12-2025",
        "openai/gpt-6-luna:online",
        "openai/gpt-6-luna:ONLINE:nitro",
        "perplexity/sonar-pro",
        "groq/compound-mini",
        "grok-4.20-multi-agent-0309",
        "gpt-6-luna@preset/news",
    ],
)
def test_a_model_that_works_unasked_is_known_by_its_name(model):
    assert extra_work(model)


@pytest.mark.parametrize(
    "model", ["gpt-6-luna", "nousresearch/hermes-4-70b", "gpt-rosalind-research", "exaone-4", "search/llama-4:exacto"]
)
def test_an_ordinary_model_is_not_taken_for_one(model):
    assert not extra_work(model)


def test_every_listed_model_with_a_fee_for_requests_or_citations_is_known():
    """A price that the user gives replaces the list, so then only the name is left to tell."""
    models = [model for provider in get_snapshot().providers for model in provider.models]
    fees = {"requests_kcount", "output_citation_mtok"}
    with_fees = [model.id for model in models if fees & dict(_rates(model.prices)).keys()]
    assert with_fees and [name for name in with_fees if not extra_work(name)] == []


@pytest.mark.parametrize(
    ("api", "model", "options", "named"),
    [
        ("chat", SEARCH, {"price": None}, SEARCH),
        ("chat", "sonar", {"price": "1,1"}, "sonar"),
        ("chat", "house", {"model_alias": [SEARCH]}, SEARCH),
        ("chat", "google/gemini-3-pro-image", {}, "modalities"),
        ("anthropic", "claude-haiku-5-5:online", {}, "claude-haiku-5-5:online"),
        ("gemini", "deep-research-pro", {}, "deep-research-pro"),
        ("azure-chat", "prod", {"model_alias": ["prod=o3-deep-research"]}, "o3-deep-research"),
        ("azure-chat", SEARCH, {"price": None, "model_alias": ["gpt-6-luna"], "allow_model": ["*"]}, SEARCH),
    ],
)
def test_it_is_refused_by_name_until_it_is_allowed(api, model, options, named):
    def call(**more):
        return through_gateway(None, lambda client: post(client, SAMPLES[api], model), model=model, **options, **more)

    report, response = call()
    assert (report.verdict, outcomes(report), report.budget.committed_usd) == ("unknown", ["refused"], 0)
    assert f"--allow-field {named} " in response.text
    assert outcomes(call(allow_field=[named])[0]) == ["completed"]


def test_a_listed_fee_for_each_request_is_reserved_instead():
    route = {"model": "sonar", "price": None, "base_url": "https://api.perplexity.ai"}  # Rehearsed, at its prices.
    report, _ = through_gateway(None, lambda client: client.post(model="sonar"), **route)
    assert outcomes(report) == ["completed"] and report.budget.committed_usd >= 0.005


def test_a_deployment_is_judged_by_its_model_and_not_by_its_own_name():
    sample, alias = SAMPLES["azure-chat"], ["search-prod=gpt-6-luna"]
    report, _ = through_gateway(None, lambda client: post(client, sample, "search-prod"), model_alias=alias)
    assert outcomes(report) == ["completed"]
    assert [names_model(name, "prod", [ANY_MODEL]) for name in ("gpt-6-luna", SEARCH)] == [True, False]


@pytest.mark.parametrize(("is_same_server", "outcome"), [(True, "completed"), (False, "refused")])
def test_a_local_servers_price_of_zero_is_not_another_providers(upstream, monkeypatch, is_same_server, outcome):
    local, sample = upstream(), SAMPLES["anthropic"]
    serve_on(monkeypatch, sample.dialect.wire, local if is_same_server else upstream())
    report, _ = through_gateway(local, lambda client: post(client, sample, "not-yet-listed"), price="0,0")
    assert outcomes(report) == [outcome]


def test_the_price_list_is_named_and_may_be_any_release_before_1():
    named = f"genai-prices {importlib.metadata.version('genai-prices')}"
    report, _ = through_gateway(None, lambda client: client.post(), price=None)
    assert report.route["price_list"] == named
    with pytest.raises(UsageError, match=named):
        resolve(Options(rehearse=True, model="not-yet-listed"))
    requirements = map(Requirement, importlib.metadata.requires("qualify-agents"))
    assert "0.99" in next(each for each in requirements if each.name == "genai-prices").specifier
