"""Embeddings, with OpenAI's own client."""

import base64
import math
from pathlib import Path

import openai
import pytest

from tests.support.gateway import through_gateway
from tests.support.running import evidence, outcomes
from tests.support.upstream import Raw

MODEL = "text-embedding-3-small"


def embedded(server, *requests, **options):
    async def scene(client):
        replies = [await client.sdk.embeddings.create(**{"model": MODEL} | fields) for fields in requests]
        return [[each.embedding for each in reply.data] for reply in replies]

    return through_gateway(server, scene, allow_model=["text-embedding-*"], **options)


def test_scripted_vectors_have_the_size_that_was_asked_for_one_for_each_input():
    report, replies = embedded(
        None,
        {"input": "One text."},
        {"input": ["a", "b", "c"], "dimensions": 8},
        {"input": [9906, 1917], "model": "text-embedding-3-large"},
        {"input": [[9906], [1917, 0]], "dimensions": 1},
    )
    assert [list(map(len, vectors)) for vectors in replies] == [[1536], [8, 8, 8], [3072], [1, 1]]
    assert all(math.hypot(*vector) == pytest.approx(1) for vectors in replies for vector in vectors)
    assert report.verdict == "ok"


def test_scripted_vectors_are_the_same_in_every_run_and_format_and_near_for_like_texts():
    texts = ["red apples and pears", "green apples and pears", "a tax return"]
    (packed,), (plain,) = (embedded(None, {"input": texts, **how})[1] for how in ({}, {"encoding_format": "float"}))
    assert packed == [pytest.approx(vector) for vector in plain]
    assert math.dist(plain[0], plain[1]) < 1 < math.dist(plain[0], plain[2])


@pytest.mark.parametrize("fields", [{"dimensions": 0}, {"dimensions": "8"}, {"dimensions": 10**9}, {"input": []}])
def test_the_scripted_model_names_a_bad_field(fields):
    async def scene(client):
        with pytest.raises(openai.BadRequestError) as caught:
            await client.sdk.embeddings.create(**{"model": MODEL, "input": "a"} | fields)
        return caught.value.param

    assert through_gateway(None, scene, allow_model=[MODEL])[1] in fields


def test_a_large_batch_goes_unchanged_is_settled_at_the_input_rate_and_stays_out_of_the_evidence(upstream):
    vector = base64.b64encode(bytes(9 * 2**20)).decode()
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(2)]
    server = upstream(lambda _: Raw({"data": data, "model": MODEL, "usage": {"prompt_tokens": 100}}))
    request = {"input": [[7] * 50] * 2, "encoding_format": "base64"}
    report, (vectors,) = embedded(server, request, price=None, extra_body={"reasoning_effort": "low"})
    assert (server.requests[0].body, vectors) == ({"model": MODEL, **request}, [vector, vector])
    assert (outcomes(report), report.budget.committed_usd) == (["completed"], 100 * 0.02 / 1e6)
    assert evidence(report).attempts[0].ended.body is None
    assert sum(file.stat().st_size for file in Path(report.directory).iterdir() if file.is_file()) < 2**20
