import os
import pickle
from pathlib import Path

import polars as pl
import pytest

import firearmstats as fs
from firearmstats.risk.disclosure.vault import opened_vault
from tests.helpers import lookup
from tests.risk.conftest import DEATHS, SALES, STUDY


def cohort(folder):
    return pl.read_parquet(folder / "private/steps/predictors/frames.cohort.parquet")


def test_a_small_study_by_hand(tiny, tmp_path):
    result = fs.build_cohort(
        tiny(sales="Handgun sales\n\n" + SALES.replace(",", ";") + ";;;\n" + SALES.splitlines()[1].replace(",", ";")),
        tmp_path,
    )
    # The second purchaser's namesake died before the sale.
    assert cohort(tmp_path).select("calibre", "purchases_seen", "age", "outcome").rows() == [
        ("medium", 0, 49, False),
        ("small", 0, 39, False),
        ("large", 1, 49, True),
    ]
    assert lookup(result.tables["rows"], "outcome", "count") == {"empty row": 1, "repeated row": 1}
    assert "race (needs a race column)" in result.checks[0].message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("[deaths]", "horizon = 3\n[deaths]"), "unknown field `horizon`"),
        (("[deaths]", '[sales.columns]\ndate = "sold"\n[deaths]'), "no column 'sold'"),
        (("[deaths]", '[sales.columns]\ndate = "city"\n[deaths]'), "not whole dates"),
        (("[deaths]", '[sales.codes.sex]\n1 = "mail"\n[deaths]'), "cannot be 'mail'"),
        (("deaths.csv", "none.csv"), "No file matches"),
        (("2010-12-31", "2009-12-31"), "from is after through"),
        (("state", "format = 2\nstate"), "newer"),
    ],
)
def test_a_mistake_is_reported_before_any_work(tiny, command, tmp_path, change, message):
    status, _, errors = command("risk", "run", tiny(study=STUDY.replace(*change)), "--out", tmp_path / "out")
    assert (status, message in errors, (tmp_path / "out").exists()) == (2, True, False)


def test_errors_quote_no_identifier(tiny, command, tmp_path):
    for sales in (
        SALES.split("\n", 1)[1],
        SALES.replace("1961-02-03", "23/02/1961").replace("1970-07-04", "07/24/1970"),
    ):
        status, _, errors = command("risk", "link", tiny(sales), "--out", tmp_path)
        assert status == 2
        assert not any(secret in errors for secret in ("Zebulon", "1961", "Secret"))


def test_steps_resume_and_redo_only_what_changed(tiny, command, tmp_path):
    def skipped(**files):
        errors = command("risk", "predictors", tiny(**files), "--out", tmp_path / "out")[2]
        return [name for name in ("records", "link", "predictors") if f"{name} step is up to date" in errors]

    assert skipped() == []
    (tmp_path / "out/private/.writing-killed").mkdir()
    assert skipped() == ["records", "link", "predictors"]
    assert not (tmp_path / "out/private/.writing-killed").exists()
    assert skipped(study="horizon_days = 30\n" + STUDY) == ["records", "link"]
    assert skipped(deaths=DEATHS.replace("X72", "X70")) == []
    assert not cohort(tmp_path / "out")["outcome"].any()


def test_one_run_at_a_time(tiny, tmp_path):
    with opened_vault(tmp_path), pytest.raises(fs.InputError, match="Another run"):
        fs.link_records(tiny(), tmp_path)


def test_a_missing_year_of_deaths_is_refused(simulated, tmp_path):
    text = (simulated / "study.toml").read_text().replace("deaths/*.csv", "deaths/20*.csv")
    (simulated / "gap.toml").write_text(text)
    with pytest.raises(fs.InputError, match="gap of"):
        fs.link_records(simulated / "gap.toml", tmp_path)


def test_review_decisions_are_taken_back_and_kept(tiny, tmp_path):
    study = tiny(deaths=DEATHS + "d3,2011-05-02,C34,Zebulon,Quixote,1961-02-03,M\n")
    fs.link_records(study, tmp_path, review=True)
    sheet = pl.read_csv(tmp_path / "private/review.csv", infer_schema=False)
    assert sheet["last_name_death"].to_list() == ["quixote"] * 2
    with pytest.raises(fs.InputError, match="an answer needs its keys"):
        fs.link_records(study, tmp_path, decisions=sheet.with_columns(same=pl.lit("no"), death_key=pl.lit("")))
    fs.link_records(study, tmp_path, decisions=sheet.with_columns(same=pl.Series(["Yes", None])))
    fs.build_cohort(study, tmp_path)
    assert cohort(tmp_path)["outcome"].to_list() == [False, False, True]


def test_identifiers_stop_at_linkage_and_the_key_changes_no_result(tiny, command, tmp_path):
    printed = [command("risk", "predictors", tiny(), "--out", tmp_path / name, "--json")[1] for name in "ab"]
    assert printed[0] == printed[1]
    assert set(cohort(tmp_path / "a")["person_key"]).isdisjoint(cohort(tmp_path / "b")["person_key"])
    for path in filter(os.path.isfile, (tmp_path / "a").rglob("*")):
        content = pl.read_parquet(path).write_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert not any(secret in content.lower() for secret in (b"zebulon", b"quixote", b"1961-02-03", b"secret s"))
    assert all(
        path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "a/private", *(tmp_path / "a/private").rglob("*"))
    )


def test_init_drafts_a_study_that_runs(tiny, command, tmp_path):
    tiny().unlink()
    assert (
        command("risk", "init", tmp_path / "sales.csv", tmp_path / "deaths.csv", "--out", tmp_path / "study.toml")[0]
        == 0
    )
    assert 'birth_date = "dob"' in (tmp_path / "study.toml").read_text()
    assert command("risk", "link", tmp_path / "study.toml", "--out", tmp_path / "out")[0] == 0


def test_too_few_outcomes_are_refused(tiny, tmp_path):
    with pytest.raises(fs.InputError, match="at least 50 people"):
        fs.analyse_risk(tiny(), tmp_path)


def test_reference_entries_that_cannot_be_used_are_counted(tiny, save, tmp_path):
    save("FIPS,RUCC\n06113,about 1\n\n06019,2\n", "rural.csv"), save("GEOID,lat,lon\n", "tracts.csv")
    more = '[tracts]\nfile = "tracts.csv"\n[[rural]]\nfile = "rural.csv"\nknown_from = 2000-01-01\n'
    checks = {check.name: check for check in fs.build_cohort(tiny(study=STUDY + more), tmp_path / "out").checks}
    assert "1 of 2 entries" in checks["rural table"].message
    assert checks["tracts table"].passed is False


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.skipif(os.name != "posix", reason="uses permissions and links")
def test_permissions_are_set_only_on_what_risk_makes(tiny, save, command, tmp_path):
    private = tmp_path / "out/private"
    (private / "mine").mkdir(parents=True)
    (private / "link").symlink_to(save("outside", "outside.txt"))
    (private / ".writing-link").symlink_to(private / "mine")
    save("notes", "out/private/notes.txt")
    mine = {private, *private.iterdir()}
    for path in mine:
        path.chmod(0o755)
    status, _, errors = command("risk", "link", tiny(), "--out", private.parent, "--review")
    assert (status, "Other users can open" in errors) == (0, True)
    assert {mode(path) for path in mine} == {0o755}
    made = {*private.rglob("*")} - mine
    assert {private / "review.csv", private / "steps/link"} <= made
    assert {mode(path) for path in made} == {0o600, 0o700}
    (private / "key").chmod(0o644)
    fs.link_records(tiny(), private.parent)
    assert mode(private / "key") == 0o600


def test_a_review_sheet_is_not_written_over_the_one_being_read(tiny, tmp_path):
    fs.link_records(tiny(), tmp_path, review=True)
    with pytest.raises(fs.InputError, match="is an input"):
        fs.link_records(tiny(), tmp_path, review=True, decisions=tmp_path / "private/review.csv")


def test_the_result_pickles_and_each_chart_says_that_it_is_simulated(run, simulated):
    assert list(pickle.loads(pickle.dumps(run)).charts) == list(run.charts)
    assert fs.Result.from_json(run.to_json()).to_json() == run.to_json()
    charts = {name: (simulated / "out" / f"{name}.svg").read_text(encoding="utf-8") for name in run.charts}
    assert all("Simulated data" in chart for chart in charts.values())
    assert all(f">{month[:3]}<" in charts["suicides_by_month"] for month in run.tables["suicides_by_month"]["month"])


@pytest.mark.parametrize("kind", [str, Path])
def test_init_takes_one_name_for_a_list_of_one(tiny, tmp_path, kind):
    tiny().unlink()
    result = fs.draft_study(kind(tmp_path / "*.csv"), tmp_path / "draft.toml")
    assert result.tables["files"]["taken_for"].to_list() == ["deaths", "sales"]
