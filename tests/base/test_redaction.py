import asyncio
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qualify.base.redaction import Redactor
from qualify.ledger.store import ledger_path
from qualify.run.options import Options
from qualify.workloads.parity.arms import run_parity
from tests.support.programs import program
from tests.support.running import KEY, qualify, run_meter
from tests.support.upstream import SSE, Raw

PARTS = st.lists(st.sampled_from([KEY, KEY[:5], KEY[:-1], "s", "\n", "x"])).map("".join).map(str.encode)


@given(PARTS, st.integers(1, 40))
def test_a_stream_is_redacted_as_its_whole_would_be_however_it_is_cut(data, size):
    redactor = Redactor([KEY])
    feed = redactor.stream()
    assert b"".join(map(feed, [*(data[n : n + size] for n in range(0, len(data), size)), b""])) == redactor.data(data)


def test_only_what_may_begin_a_key_is_held_back():
    assert Redactor([KEY]).stream()(b"ask sk-te") == b"ask "


def test_a_placeholder_goes_from_the_strings_of_an_error_and_not_from_its_numbers():
    assert (
        Redactor(["1234"]).error_body(b'{"code": 1234, "m": "bad \\"1234\\""}')
        == b'{"code": 1234, "m": "bad \\"[redacted]\\""}'
    )


@pytest.mark.parametrize("key", ["00000000", "300000000", "1798196330", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"])
def test_a_key_that_is_a_number_or_one_letter_breaks_no_run(handoff, upstream, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    assert handoff(upstream(lambda seen: seen.play(created=1798196330))).ok


def everything_written(tmp_path):
    return b"".join(file.read_bytes() for file in [*tmp_path.rglob("*"), ledger_path(None)] if file.is_file())


@pytest.mark.parametrize("argument", [KEY, f"--header=Bearer {KEY}"])
def test_a_key_among_the_arguments_gives_way_to_the_runs_own(upstream, monkeypatch, tmp_path, argument):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    script = tmp_path / "smoke"
    script.write_text('#!/bin/sh\ncase "$1" in *"$OPENAI_API_KEY") exit 0;; esac; exit 9')
    script.chmod(0o755)
    report = asyncio.run(run_meter(Options(base_url=upstream().url), ["./smoke", argument]))
    assert report.check("command.succeeded").verdict == "ok"
    assert KEY.encode() not in everything_written(tmp_path)


def test_a_key_in_two_writes_of_a_crew_is_neither_shown_nor_kept(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    source = f"for fd in (1, 2): os.write(fd, b{KEY[:9]!r}); time.sleep(0.05); os.write(fd, b{KEY[9:]!r})"
    result = qualify("handoff", "--rehearse", "--price", "0,0", "--", *program(source))
    assert ((result.stdout + result.stderr).count("[redacted]"), KEY.encode() in everything_written(tmp_path)) == (
        2,
        False,
    )


def test_a_key_in_two_chunks_reaches_neither_arm_of_parity(upstream, monkeypatch, tmp_path):
    def chunks():
        yield f'data: "{KEY[:9]}'.encode()
        time.sleep(0.05)
        yield f'{KEY[9:]}"\n\n'.encode()

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    source = """
        body = json.dumps({"model": os.environ["QUALIFY_MODEL"], "stream": True}).encode()
        request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/responses", body, {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})
        open("got", "ab").write(urllib.request.urlopen(request).read())
    """
    asyncio.run(run_parity(Options(base_url=upstream(lambda _: Raw(chunks(), headers=SSE)).url), program(source)))
    assert (tmp_path / "got").read_text() == 'data: "[redacted]"\n\n' * 2
