"""Labelling posts, and the dashboard."""

import polars as pl
import pytest

import firearmstats as fs
from benchmarks.running_app import running_app
from firearmstats.app.labelling.samples import require_covered
from firearmstats.app.labelling.sheets import KEYS, Sheet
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


def test_a_new_draw_loses_no_labels_and_an_audit_must_cover_the_posts(browser, archive, tmp_path):
    with running_app(tmp_path) as app, browser.new_page() as page:
        page.goto(app.address)
        give(page, archive / "posts", field="#pick-folder")
        fill(page, size="40", since="2012-12-14")
        give(page, archive / "labels.csv")
        page.click("#strays [value=labels]")
        settle(page)
        page.click("#draw-audit")
        page.wait_for_selector("#post:focus")
        press(page, *(list(KEYS)[:3] * 4))
        fill(page, size="50", since="")
        page.click("#draw-audit")
        settle(page)
        assert page.text_content("#tally").startswith("0 of 50")
        assert "12 of 40 labelled. The dashboard uses it." in page.inner_text("#sheets")
        page.click("#answer-it")
        settle(page)
        assert "another choice of “Since”" in page.inner_text("#refusal")
        # New work finds the sheet, although none of its settings is given again.
        page.goto(app.address)
        give(page, archive / "posts", field="#pick-folder")
        page.click("#sheets button")
        settle(page)
        assert page.text_content("#tally") == "12 of 40 are labelled. This is post 13."


@pytest.mark.parametrize(
    ("drawn", "asked"),
    [
        ({"keywords": ["nra"]}, {}),
        ({"keywords": ["nra"]}, {"keywords": ["nra"], "hashtags": ["guns"]}),
        ({"through": "2012"}, {"through": "2012", "time_zone": "America/Denver"}),
        ({}, {"reposts": True}),
    ],
)
def test_rules_may_narrow_an_audit_and_never_widen_it(drawn, asked):
    require_covered(drawn, drawn | {"language": "en", "event": "2012-12-14"})
    with pytest.raises(fs.InputError, match="no sample of these posts"):
        require_covered(drawn, asked)


def test_a_sheet_that_a_spreadsheet_saved_with_semicolons_goes_on(tmp_path):
    (path := tmp_path / "audit-1.csv").write_text("id;text;label;weight\n1;a, b;neutral;2,5\n2;c;;2,5\n", "utf-8-sig")
    Sheet(path, "audit").give("2", "pro-gun")
    assert path.read_text("utf-8-sig") == "id;text;label;weight\n1;a, b;neutral;2,5\n2;c;pro-gun;2,5\n"
