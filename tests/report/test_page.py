"""The timeline, in the terminal and in a real browser."""

from pathlib import Path

from qualify.report import page as report_page
from qualify.upstreams.scripted.player import call
from qualify.wire import Reply
from tests.support.browser import in_a_browser, look
from tests.support.running import evidence, qualify
from tests.support.upstream import error

HOSTILE = '</pre><img src=x onerror="document.title=1"><script>document.title=1</script>'


def outage():
    """A server error that the client tries again at once."""
    return error(500, retry_after_ms="1")


def stumbling(seen):
    """A retry and a rejected action, which are recovered from, and then an idle holder, which is the cause."""
    if seen.number == 1:
        return outage()
    if seen.number == 2:
        return seen.play(lambda _: call("tell", to=HOSTILE, text="?"))
    return seen.play(lambda _: Reply(text=HOSTILE)) if seen.token else seen.play()


@in_a_browser
def test_the_page_tells_the_story_offline_and_fits_a_phone(handoff, upstream):
    def inspect_on_each_screen(page):
        for scheme, width, background in [("light", 1200, "rgb(255, 255, 255)"), ("dark", 360, "rgb(16, 19, 23)")]:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 700})
            inspect(page, width, background)

    def inspect(page, width, background):
        assert page.title() == "FAIL: qualify handoff"
        assert "holder never replied" in page.inner_text("header")
        assert page.locator(".lanes b").all_inner_texts() == [
            "probe",
            "observer",
            "world",
            "seeker",
            "holder",
            "upstream",
        ]
        story = page.inner_text("#timeline")
        assert all(text in story for text in ("failed", "a retry", "is rejected", "private message", HOSTILE))
        assert "ends without acting" in page.inner_text(".first")
        assert "Private" in page.inner_text(".notice")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == background
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        page.click("#checks a[href^='#e']")
        assert page.locator(":target").is_visible()

    report = handoff(upstream(stumbling), include_content=True)
    look(report, inspect_on_each_screen)


def test_the_terminal_tells_the_same_story_without_content(handoff, upstream):
    report = handoff(upstream(stumbling))
    result = qualify("report", report.directory, "--timeline")
    (marked,) = (line for line in result.stdout.splitlines() if "first step that went wrong" in line)
    assert (result.returncode, "holder" in marked, "ends without acting" in marked) == (1, True, True)
    assert "upstream -> seeker" in result.stdout and "a retry" in result.stdout
    assert "onerror" not in result.stdout + Path(report.directory, "report.html").read_text()


def test_an_outage_is_marked_at_its_first_failed_attempt(handoff, upstream):
    report = handoff(upstream(lambda seen: outage() if seen.token else seen.play()))
    (marked,) = (
        line for line in qualify("report", report.directory, "--timeline").stdout.splitlines() if "<==" in line
    )
    assert "call 2 failed" in marked


def test_a_long_run_keeps_the_first_wrong_step_on_a_short_page(handoff, upstream, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_MOMENTS", 8)
    report = handoff(upstream(stumbling))
    page = report_page.to_html(report, evidence(report))
    assert page.count('class="moment') <= 8
    assert "steps left out" in page and "ends without acting" in page
