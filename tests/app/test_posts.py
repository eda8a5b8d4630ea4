"""Labelling posts, and the dashboard."""

import polars as pl
import pytest

import firearmstats as fs
from benchmarks.running_app import running_app
from firearmstats.app.labelling import KEYS
from tests.app.steps import answer, fill, fits, give, repeated, settle


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    fs.simulate_posts(folder, 1000, labels=300, audit=100, days=9)
    return folder


def draw(page, archive, purpose):
    give(page, archive / "posts", field="#pick-folder")
    page.fill("#posts-size", "40")
    page.click(f"#draw-{purpose}")
    page.wait_for_selector("#post:focus")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def labels(app, purpose):
    [sheet] = (app.folder / "firearmstats-labels").glob(f"{purpose}-*.csv")
    return pl.read_csv(sheet)


def test_each_label_is_on_disk_at_once_and_outlasts_the_app(browser, archive, tmp_path):
    with running_app(tmp_path) as app, browser.new_page() as page:
        page.goto(app.address)
        draw(page, archive, "training")
        text = page.text_content("#post")
        press(page, "2", "1", "ArrowLeft", "4", "3")
        assert labels(app, "training")["label"].to_list()[:4] == ["anti-gun", "?", "neutral", None]
        assert labels(app, "training")["text"][0].lstrip("'") == text
        app.process.kill()
    with running_app(tmp_path) as app, browser.new_page() as page:
        page.goto(app.address)
        draw(page, archive, "training")
        assert page.text_content("#tally") == "3 of 40 are labelled. This is post 4."


def test_an_audit_that_was_labelled_here_corrects_the_dashboard(page, app, archive, command, monkeypatch):
    draw(page, archive, "audit")
    press(page, *(list(KEYS)[:3] * 12))
    assert fits(page)
    page.click("#settings-stance > summary")
    give(page, archive / "labels.csv", field="#posts-labels")
    fill(page, time_zone="America/New_York")
    result = answer(page)
    page.frame_locator("#report").locator(".view svg, .view canvas").first.wait_for()
    assert "--audit audit-" in page.text_content("#command")
    monkeypatch.chdir(archive)
    assert repeated(page, command, archive) == result
