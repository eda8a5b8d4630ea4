import io

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from tests.policy.panels import NAMES, after, deaths
from tests.policy.test_laws import rand

ADOPTERS = NAMES[:4]
LAWS = pl.DataFrame({"state": ADOPTERS, "year": 2010})


def ask(table, laws=LAWS, placebos=50, **options):
    return fs.estimate_policy(
        table, io.StringIO(laws) if isinstance(laws, str) else laws, placebos=placebos, workers=1, **options
    )


def ratio(result):
    return result.tables["effect"]["ratio"][0]


def check(result, name):
    return next(one for one in result.checks if one.name == name)


@pytest.fixture(scope="module")
def fall():
    return ask(deaths(after(ADOPTERS, 2010, 0.8)), placebos=120)


def test_a_planted_fall_is_found_by_every_estimator_and_counted(fall):
    tables = fall.tables
    assert tables["effect"]["ratio"].to_list() == pytest.approx([0.8] * 4, abs=0.03)
    assert tables["adopters"]["ratio"].to_list() == pytest.approx([0.8] * 4, abs=0.05)
    assert tables["event_study"]["ratio"].to_list() == pytest.approx([1] * 5 + [0.8] * 10, abs=0.04)
    seen = deaths(after(ADOPTERS, 2010, 0.8)).filter(
        pl.col("state").is_in(ADOPTERS), pl.col("year").is_between(2010, 2014)
    )
    assert tables["events"]["observed"][0] == seen["deaths"].sum()
    assert tables["events"]["added"][0] == pytest.approx(-seen["deaths"].sum() / 4, rel=0.1)
    assert tables["path"].filter(year=1)["rate"].item() == pytest.approx(seen.filter(year=2010)["deaths"].sum() / 800)
    assert "lower than expected without the adoption" in fall.paragraphs[0]
    assert "a year downward that went on" in fall.summary
    assert "caus" not in fall.summary


def test_workers_do_not_change_the_answer_and_it_survives_json(fall):
    other = fs.estimate_policy(deaths(after(ADOPTERS, 2010, 0.8)), LAWS, placebos=120, workers=3)
    assert other.to_json() == fall.to_json()
    assert fs.Result.from_json(fall.to_json()).tables["adopters"].equals(fall.tables["adopters"])


def test_the_charts_come_in_order(fall):
    assert list(fall.charts) == ["observed", "event_study", "adopters", "placebo"]


def test_no_effect_is_told_from_too_little_data():
    assert ask(deaths()).paragraphs[0].startswith("An average effect as large as 5.0% either way is unlikely")
    assert ask(deaths(people=2e5)).paragraphs[0].startswith("There is too little data to say")


def test_the_year_in_which_a_law_came_is_neither_before_nor_after():
    table = deaths(after(["Alabama"], 2011, 0.5, after(["Alabama"], 2010, 0.75)))
    result = ask(table, None, unit="AL", start="2010-07-01")
    assert result.tables["effect"]["ratio"].to_list() == pytest.approx([0.5] * 4, abs=0.03)


def test_a_missing_year_does_not_shorten_the_span_that_is_named():
    result = ask(deaths().filter(pl.col("year") != 2012), placebos=0)
    assert "first 5 whole years" in result.summary
    assert "only 4 of the 5 years" in check(result, "years after").message


def test_adopters_in_one_region_are_noted(fall):
    laws = pl.DataFrame({"state": ["Illinois", "Indiana", "Michigan", "Iowa", "Kansas", "Minnesota"], "year": 2010})
    assert "gathered in some regions" in check(ask(deaths(), laws, 0), "regional bloc").message
    assert "regional bloc" not in [one.name for one in fall.checks]


def test_repeals_and_units_that_always_had_the_law():
    laws = "state,year,repealed\nAlabama,2008,2011\nAlaska,2008,\nArizona,1990,2012\nArkansas,1995,\nCalifornia,2001,\n"
    factor = after(["Alabama"], 2011, 3.0, after(NAMES[:2], 2008, 0.8, after(["Arizona"], 2012, 1.3)))
    adoption = ask(deaths(factor), laws)
    assert ratio(adoption) == pytest.approx(0.8, abs=0.03)
    roles = adoption.tables["units"]["role"].to_list()
    assert roles[:6] == ["studied"] * 2 + ["had the law from the start"] * 2 + [
        "too little data before its change",
        "control",
    ]
    assert "Alabama and Arizona" in check(adoption, "repeals").message
    repeal = ask(deaths(factor), laws, unit="Arizona")
    assert "Arizona repealed" in repeal.summary
    assert ratio(repeal) == pytest.approx(1.3, abs=0.06)
    both = ask(deaths(factor), laws, change="repeal").tables["adopters"]
    assert both["ratio"].to_list() == pytest.approx([3 / 0.8, 1.3], rel=0.06)


def test_another_law_or_a_covariate_is_adjusted_for():
    others = [*NAMES[:3], *NAMES[10:16]]
    table = deaths(after(others, 2012, 1.5)).with_columns(poverty=after(others, 2012, 14.5, 10.5))
    laws = pl.concat(
        [LAWS.with_columns(law=pl.lit("ours")), pl.DataFrame({"state": others, "year": 2012, "law": "carry"})]
    )
    for options in ({"other_laws": "carry"}, {"adjust_for": "poverty"}):
        result = ask(table, laws, law="ours", measure="deaths", **options)
        assert result.tables["effect"]["ratio"].to_list() == pytest.approx([1] * 4, abs=0.03)
    assert ratio(ask(table, laws, law="ours", measure="deaths")) > 1.1
    twins = pl.concat([LAWS.with_columns(law=pl.lit(name)) for name in ("ours", "carry")])
    assert "'carry'" in check(ask(deaths(), twins, 0, law="ours"), "other laws").message
    with pytest.raises(fs.InputError, match="cannot be told apart"):
        ask(deaths(), twins, law="ours", other_laws="carry")


def test_a_negative_control_that_moves_is_a_leading_failure():
    table = deaths().with_columns(drownings=deaths(after(ADOPTERS, 2010, 1.3))["deaths"])
    result = ask(table, measure="deaths", negative_control="drownings")
    assert (check(result, "negative control").passed, check(result, "negative control").leads) == (False, True)
    assert result.tables["robustness"]["ratio"][-1] == pytest.approx(1.3, abs=0.04)


def test_one_adopter_that_carries_the_finding_is_named():
    result = ask(deaths(after(NAMES[:1], 2010, 0.5)), LAWS.head(2))
    assert result.tables["leave_one_out"].filter(left_out="Alabama")["ratio"].item() == pytest.approx(1, abs=0.05)
    assert result.tables["effect"]["lower"][0] < 0.5**0.5 < result.tables["effect"]["upper"][0]


def test_a_suppressed_count_is_never_shown():
    table = deaths(people=1.5e5)
    hidden = (
        pl.when(pl.col("deaths").is_between(1, 9))
        .then(pl.lit("Suppressed"))
        .otherwise(pl.col("deaths").cast(pl.String))
    )
    result = ask(table.with_columns(deaths=hidden))
    assert result.tables["events"]["observed"][0] is None
    assert "an estimated" in result.paragraphs[1]
    assert ratio(result) == pytest.approx(ratio(ask(table)), abs=0.1)


def test_monthly_counties_are_compared_by_state():
    rng = np.random.default_rng(0)
    codes = [f"{state:02}{county:03}" for state in (1, 4, 5, 6, 8, 12, 13, 16) for county in (1, 3)]
    months = pl.date_range(pl.date(2015, 1, 1), pl.date(2018, 12, 1), "1mo", eager=True)
    table = pl.DataFrame({"fips": codes}).join(months.to_frame("month"), how="cross")
    treated = table.select(pl.col("fips").str.starts_with("04") & (pl.col("month") >= pl.date(2017, 4, 1))).to_series()
    table = table.with_columns(deaths=rng.poisson(np.where(treated, 700, 1000)), population=10**7)
    result = ask(table, "state,date\nArizona,2017-04-01\n")
    assert ratio(result) == pytest.approx(0.7, abs=0.02)
    assert "first 21 whole months after Arizona" in result.summary
    assert check(result, "placebos").passed is False


@pytest.mark.parametrize(
    ("laws", "options", "message"),
    [
        (pl.DataFrame({"state": NAMES, "year": 2010}), {}, "no controls.*excess"),
        ("state,year\nUnited States,2010\n", {}, "no controls.*excess"),
        ("state,year\nAlabama,1980\n", {}, "No adoption or repeal"),
        ("state,year\nAlabama,2001\n", {}, "cover more time"),
        ("state,year\nWyoming,2010\n", {}, "No unit of"),
        (None, {}, "Say which law"),
        (None, {"unit": "Alabama", "start": "soon"}, "start must be a year or a date"),
        (LAWS, {"unit": "Wyoming"}, "no unit 'Wyoming'"),
        (LAWS, {"start": 2010}, "leave out"),
        (LAWS, {"years": 0}, "years must be from 1"),
    ],
)
def test_what_cannot_be_answered_is_refused(laws, options, message):
    with pytest.raises(fs.InputError, match=message):
        ask(deaths(), laws, **options)


def test_one_series_points_to_excess_and_a_huge_panel_is_refused():
    with pytest.raises(fs.InputError, match=r"no controls.*excess"):
        ask(deaths().filter(state="Alabama").drop("state"))
    days = pl.date_range(pl.date(2010, 1, 1), pl.date(2019, 12, 31), eager=True).to_frame("date")
    with pytest.raises(fs.InputError, match="too large"):
        ask(pl.DataFrame({"state": NAMES[:3]}).join(days, how="cross").with_columns(deaths=pl.int_range(pl.len()) % 7))


def test_the_command(command, save):
    files = save(deaths(after(ADOPTERS, 2010, 0.8)).write_csv()), "--laws", save(LAWS.write_csv(), "laws.csv")
    status, printed, _ = command("policy", *files, "--years", 3, "--placebos", 0, "--json")
    assert status == 0
    assert printed["tables"]["effect"][0]["ratio"] == pytest.approx(0.8, abs=0.03)
    assert [one["name"] for one in printed["provenance"]["inputs"]] == ["data.csv", "laws.csv"]
    assert "the law" in command("laws", files[2])[1]


def test_a_law_that_replaced_the_one_repealed_or_that_controls_have_is_named():
    laws = rand(
        "Alabama,carry,may issue,handgun,Implement,2005,1,1,2012,1,1",
        "Alabama,carry,shall issue,handgun,Modify,2012,1,1,,,",
        "Alaska,carry,shall issue,handgun,Modify,2019,1,1,,,",
    )
    assert "gave way to 'carry: shall issue' in 1 state" in ask(deaths(), laws, 0, law="may", change="repeal").summary
    assert "'carry: shall issue' in 1 state" in check(ask(deaths(), laws, 0, law="may"), "kindred laws").message


def test_the_total_says_what_it_lacks_and_no_more():
    table = deaths().filter((pl.col("state") != "Florida") | (pl.col("year") != 2003))
    summary = ask(table, placebos=0).summary
    assert "lower bound" not in summary
    assert "part of that time" not in summary
    late = LAWS.with_columns(year=pl.Series([2010, 2010, 2010, 2018]))
    assert "only part of that time in 1 of them" in ask(table, late, 0).summary


def test_an_estimator_that_disagrees_is_named_in_the_headline(fall):
    drifting = deaths(after(ADOPTERS, 2015, 0.5))
    assert "lower by two-way fixed effects" in ask(drifting).paragraphs[0]
    assert "depends on the method" not in fall.summary


def test_a_refusal_names_its_true_cause():
    with pytest.raises(fs.InputError, match="only Alabama and Alaska"):
        ask(deaths(units=2), LAWS.head(1))
    table = deaths().with_columns(population=pl.when(pl.col("year") > 2008).then("population"))
    with pytest.raises(fs.InputError, match="population"):
        ask(table)


def test_the_reading_names_the_column_that_is_analysed():
    source = check(ask(deaths().with_columns(burglaries=2 * pl.col("deaths") + 1), measure="burglaries"), "source")
    assert "from 'burglaries'" in source.message
    assert "'deaths'" not in source.message
