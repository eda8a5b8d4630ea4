"""Reloads, second tabs, failures and stops lose no work and mix none."""

import signal
import time

import psutil
import pytest

from benchmarks.running_app import running_app
from tests.app.steps import answer, fetched, fill, give, settle, tick
from tests.helpers import yearly

LOW = yearly([5, 7, 6, 8, 4, 9])
HIGH = yearly([50, 70, 60, 80, 40, 90])


def first_count(result):
    return result["tables"]["counts"][0]["count"]


def start_long_work(page):
    page.click("#example-state-deaths")
    page.check("#ask-policy")
    tick(page, "intent", "homicide")
    fill(page, placebos="10000")
    page.click("#answer-it")
    page.wait_for_selector("#answer-heading")


def test_a_reload_keeps_the_files_the_form_and_the_answer(page, save):
    give(page, save(LOW))
    result = answer(page)
    fill(page, since="2001")
    page.reload()
    assert page.input_value("#count-since") == "2001"
    assert page.inner_text("#counting > summary") == "What to count (Since: 2001)"
    assert fetched(page, "#json").json() == result
    assert first_count(answer(page)) == 7
    assert page.locator("#earlier a:text('download')").count() == 1


def test_two_tabs_with_files_of_one_name_do_not_mix(page, app, save):
    give(page, save(LOW))
    other = page.context.new_page()
    other.goto(app.address)
    give(other, save(HIGH))
    assert [first_count(answer(one)) for one in (page, other, page)] == [5, 50, 5]


def test_a_tab_cannot_ask_of_files_that_it_has_not_seen(page, save):
    give(page, save(LOW))
    twin = page.context.new_page()
    twin.goto(page.url)
    twin.click("[aria-label='Remove data.csv']")
    settle(twin)
    give(twin, save(HIGH, "other.csv"))
    page.click("#answer-it")
    settle(page)
    assert "another tab" in page.inner_text("#refusal")
    assert "other.csv" in page.text_content("#sentence")
    assert first_count(answer(page)) == 50


def test_what_was_said_of_one_file_is_not_applied_to_the_next(page, save):
    page.click("#example-state-deaths")
    tick(page, "intent", "homicide")
    give(page, save(LOW))
    assert first_count(answer(page)) == 5
    assert page.text_content("#command") == "firearmstats trend data.csv --out report"
    assert not page.locator(".file a").count()


def test_the_app_goes_on_after_a_refusal_a_cancel_and_a_crash(page, app):
    page.click("#example-yearly-totals")
    fill(page, since="2090")
    page.click("#answer-it")
    assert "within the dates" in page.inner_text("#answer .problem")
    start_long_work(page)
    page.reload()
    page.click("#cancel")
    page.wait_for_selector("#answer :text('This was cancelled.')")
    page.click("#answer-it")
    page.wait_for_selector("#step:has-text('lacebo')")
    for child in psutil.Process(app.process.pid).children():
        if "spawn_main" in " ".join(child.cmdline()):
            child.kill()
    page.wait_for_selector("#answer :text('stopped without an answer')")
    page.check("#ask-rates")
    assert answer(page)["provenance"]["analysis"] == "rates"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_no_upload_or_process_is_left_when_the_app_stops(stop, browser, save, tmp_path):
    (folder := tmp_path / "app").mkdir()
    with running_app(folder) as app, browser.new_page() as page:
        page.goto(app.address)
        give(page, save(LOW))
        assert list(folder.rglob("data.csv"))
        children = psutil.Process(app.process.pid).children(recursive=True)
        app.process.send_signal(stop)
        app.process.wait()
        deadline = time.monotonic() + 60
        while any(map(is_alive, children)) and time.monotonic() < deadline:
            time.sleep(0.05)
    assert not any(map(is_alive, children))
    assert list(folder.iterdir()) == []


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
