"""From a file to an answer, in Chromium."""

import io
import json
import shutil
import zipfile

import polars as pl
import pytest

from firearmstats.app.forms import for_powershell
from firearmstats.app.tasks.reading import read
from tests.app.steps import answer, fetched, fill, fits, give, repeated, settle, tick
from tests.helpers import yearly


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("question", "fields"),
    [
        ("rates", {"since": "2020"}),
        ("trend", {"span": "2010:2020"}),
        ("excess", {"from_": "2020"}),
        ("forecast", {"origins": "2", "horizon": "2"}),
        ("policy", {"placebos": "100"}),
    ],
)
def test_the_copied_command_gives_the_same_json(question, fields, page, command, tmp_path):
    page.click("#example-state-deaths")
    page.check(f"#ask-{question}")
    tick(page, "intent", "homicide")
    fill(page, **fields)
    result = answer(page)
    assert result["provenance"]["analysis"] == question
    assert "firearm homicides" in result["summary"]
    assert repeated(page, command, tmp_path) == result
    assert fits(page)


def test_a_real_sheet_by_keyboard_alone(page, real, command, tmp_path):
    def tab_to(selector):
        for _ in range(60):
            if page.locator(f"{selector}:focus").count():
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {selector}")

    sheet = shutil.copy(real / "mother_jones_2025-08.csv", tmp_path)
    # The browser must know of the listener before the key is pressed, which the tabbing sees to.
    with page.expect_file_chooser() as asked:
        tab_to("#pick")
        page.keyboard.press("Enter")
    asked.value.set_files(sheet)
    page.wait_for_selector("#answer-it")
    assert "one row for each incident" in page.text_content("#sentence")
    assert "1,173 killed" in page.inner_text("#reading")
    assert page.evaluate("document.getElementById('chart').decode().then(() => true)")
    # The sheet's summaries name perpetrators.
    assert "summary" not in page.inner_text("#first-rows")
    tab_to("#all-columns")
    page.keyboard.press("Space")
    assert "summary" in page.inner_text("#first-rows")
    tab_to("#answer-it")
    page.keyboard.press("Enter")
    assert "lasting rise" in page.frame_locator("#report").locator("body").inner_text()
    result = fetched(page, "#json").json()
    assert repeated(page, command, tmp_path) == result
    exec(page.text_content("#python"), {})
    assert json.loads((tmp_path / "report" / "result.json").read_text("utf-8")) == result
    names = zipfile.ZipFile(io.BytesIO(fetched(page, "#download").body())).namelist()
    assert set(names) == {path.name for path in (tmp_path / "report").glob("[!.]*")}
    assert fits(page)


def test_a_dropped_folder_of_real_exports_is_read_as_one(page, real, command, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    (folder / ".DS_Store").write_bytes(b"\0")
    for path in real.glob("wonder_firearms_*.txt"):
        shutil.copy(path, folder)
    give(page, folder, field="#pick-folder")
    result = answer(page)
    assert len(result["provenance"]["inputs"]) == 5
    assert repeated(page, command, tmp_path) == result


def test_the_app_asks_where_the_command_would_and_saves_the_reading(page, save, command, tmp_path):
    rows = "".join(f"{2000 + at},{10 + at % 3},{50 + at % 7}\n" for at in range(12))
    path = save("year,north,south\n" + rows)
    assert command("trend", path)[0] == 2
    give(page, path)
    page.click("#answer-it")
    assert page.locator("#count-measure:focus").count()
    page.select_option("#count-measure", "south")
    result = answer(page)
    assert result["tables"]["counts"][0]["count"] == 50
    assert repeated(page, command, tmp_path) == result
    page.click("#corrections > summary")
    page.select_option("#role-count", "count=north")
    page.click("#read-again")
    settle(page)
    assert page.locator("#answer").is_hidden()
    result = answer(page)
    assert result["tables"]["counts"][0]["count"] == 10
    saved = save(fetched(page, "#save-reading").body(), "reading.toml")
    assert command("trend", path, "--reading", saved, "--json")[1]["tables"] == result["tables"]


def test_a_finding_of_the_audit_is_overruled_with_its_button(page, save):
    give(page, save(yearly([400, 410, 390, 405, 395, 402, 398, 150])))
    assert "2007" in page.inner_text("#reading .problem")
    page.click("#reading .problem button")
    settle(page)
    assert answer(page)["tables"]["counts"][-1]["count"] == 150
    assert "--trust unfinished" in page.text_content("#command")


def test_questions_that_a_file_cannot_answer_say_why(page, save):
    give(page, save(yearly([5, 7])))
    reasons = {name: page.inner_text(f"label:has(#ask-{name}) .obstacle") for name in ("rates", "trend", "policy")}
    assert "population" in reasons["rates"]
    assert "2 years" in reasons["trend"]
    assert "--" not in "".join(reasons.values())


def test_a_filter_offers_many_values_and_the_users_text_stays_text(page, save, command, tmp_path):
    names = [f"Town {number}, OH" for number in range(150)] + ["<img src=x onerror=alert(1)> $(id) 'o"]
    rows = (f'{2000 + at},"{name}",{20 + (at + number) % 5}' for number, name in enumerate(names) for at in range(6))
    give(page, save("\n".join(["year,<b>area,count", *rows]), "a <b> & 'c.csv"))
    assert page.locator("#filters datalist option").count() == len(names)
    assert not page.locator("summary b, th b, main img[src=x]").count()
    for name, first in ((names[7], 22), (names[-1], 20)):
        page.evaluate("document.querySelectorAll('#filters, #filters details').forEach(one => one.open = true)")
        page.fill("[name='typed:<b>area']", name)
        result = answer(page)
        assert result["tables"]["counts"][0]["count"] == first
        assert repeated(page, command, tmp_path) == result


@pytest.mark.parametrize(
    ("word", "quoted"),
    [("--by", "--by"), ("a.csv", "a.csv"), ("x=a,b", "'x=a,b'"), ("O'B $x", "'O''B $x'"), ("1e3", "'1e3'")],
)
def test_words_are_quoted_for_powershell(word, quoted):
    assert for_powershell(word) == quoted


def test_a_population_dropped_with_the_data_is_put_to_use_and_an_old_answer_is_marked(page, save):
    rows = "".join(f"{year}-{month:02}-28,{'MF'[month % 2]}\n" for year in (2020, 2021) for month in range(1, 13))
    give(page, save("date,sex\n" + rows, "deaths.csv"), save("year,population\n2020,4000\n2021,4000\n", "people.csv"))
    assert fits(page)
    page.get_by_label("Use people.csv as Population").click()
    settle(page)
    page.check("#ask-rates")
    assert answer(page)["tables"]["rates"][0]["rate"] == pytest.approx(300)
    page.reload()
    page.wait_for_selector("#report")
    assert page.locator("#outdated").is_hidden()
    tick(page, "sex", "M")
    assert page.inner_text("#filters > summary") == "Filters (sex: M)"
    assert page.locator("#outdated").is_visible()
    page.uncheck("[name='ticked:sex'][value=M]")
    assert page.locator("#outdated").is_hidden()
    page.check("#ask-excess")
    fill(page, from_="2030")
    page.click("#answer-it")
    settle(page)
    assert "2030" in page.inner_text("#answer .problem")
    assert not page.locator("#answer .remedy").count()


def test_a_law_whose_name_holds_a_comma_is_one_law(page, save, command, tmp_path):
    page.click("#example-state-deaths")
    page.check("#ask-policy")
    page.click("#policy-laws")
    settle(page)
    laws = 'state,year,law\nFlorida,2006,"Storage, minors"\nTexas,2008,Storage\nOhio,2010,Minors\n'
    give(page, save(laws, "laws.csv"), field="#policy-laws")
    tick(page, "intent", "homicide")
    page.click("#policy-law > summary")
    page.locator("#policy-law").get_by_label("Storage, minors").check()
    fill(page, placebos="20")
    result = answer(page)
    assert "Florida adopted the law 'Storage, minors'" in result["summary"]
    assert repeated(page, command, tmp_path) == result


def test_a_wide_file_suggests_its_shortest_lists_of_values_first():
    row = pl.int_range(3500)
    columns = {f"item {size}": pl.format("kind {}", row % size) for size in (3500, 3400, 3300, 200, 5)}
    pl.select(date=pl.date(2020, 1, 1) + pl.duration(days=row % 100), **columns).write_csv("wide.csv")
    *_, found = read(["wide.csv"], {})
    offered = [name for name in columns if found["filters"][name]]
    assert offered == ["item 3400", "item 3300", "item 200", "item 5"]
