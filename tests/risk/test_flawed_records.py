"""Ordinary flaws in the records lose no death in silence."""

import json
from datetime import date, timedelta

import polars as pl
import pytest

import firearmstats as fs
from benchmarks.flawed_records import FLAWS, clean_records, write_study
from firearmstats.risk.cohort.audit import audit_years
from firearmstats.risk.cohort.predictors import county_context
from firearmstats.risk.records import reading, references
from firearmstats.risk.records.codes import cause_class, causes
from firearmstats.risk.records.identities import birth_dates, identities
from firearmstats.risk.records.regions import county_or_region_ids
from firearmstats.risk.records.study import Records, Sales, Source, Study, read_study
from tests.helpers import checks, lookup
from tests.risk.conftest import DEATHS, SALES, STUDY
from tests.risk.test_linkage import strangers


def stages(result, counted="people"):
    return lookup(result.tables["flow"], "stage", counted)


def cohort(folder):
    return pl.read_parquet(folder / "private/steps/predictors/frames.cohort.parquet")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return *clean_records(folder, 8000), json.loads((folder / "truth.json").read_text())["outcome_people"]


def flawed(clean, folder, flaws):
    sales, deaths, _ = clean
    for flaw in flaws:
        sales, deaths = FLAWS[flaw](sales, deaths)
    return fs.build_cohort(write_study(folder, sales, deaths), folder)


def test_flaws_that_can_be_mended_leave_the_count_within_two_percent(clean, tmp_path):
    result = flawed(clean, tmp_path, ["amended", "year twice", "two ids", "late sales", "nature of injury"])
    assert stages(result)["followed by firearm suicide"] == pytest.approx(clean[2], rel=0.02)
    assert checks(result)["death years"].passed


@pytest.mark.parametrize(("flaw", "first"), [("recode", 2012), ("blank causes", 2013)])
def test_years_without_causes_are_named_and_lose_the_living_with_the_dead(clean, tmp_path, flaw, first):
    result = flawed(clean, tmp_path, [flaw])
    assert checks(result)["death years"].passed is False
    assert f"outcomes for {', '.join(map(str, range(first, 2017)))}, in which" in result.summary
    rows = cohort(tmp_path)
    touching = pl.col("date") + timedelta(365) >= date(first, 1, 1)
    assert rows.select((pl.col("left_out").is_not_null() == touching).all()).item()
    assert rows.filter(pl.col("date") >= date(first, 2, 1))["county_firearm_share"].count() == 0


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        (None, {}),
        ("there are too few deaths", {"deaths": 1200}),
        ("too few deaths are firearm suicides", {"suicides": 10}),
        ("too few deaths were linked", {"linked": 20}),
    ],
)
def test_each_part_of_the_audit(fault, change):
    rows = []
    for year in range(2010, 2015):
        own = {"deaths": 2000, "suicides": 100, "linked": 200} | (change if year == 2012 else {})
        kinds = ["firearm suicide"] * own["suicides"] + ["other cause"] * (own["deaths"] - own["suicides"])
        rows += [(date(year, 6, 1), kind, at < own["linked"]) for at, kind in enumerate(reversed(kinds))]
    deaths = pl.DataFrame(rows, ["date", "cause", "linked"], orient="row")
    links = pl.DataFrame({"death": deaths["linked"].arg_true().cast(pl.Int32)}).with_columns(person="death")
    span = {"file": [], "first": date(2010, 1, 1), "through": date(2014, 12, 31)}
    study = Study(state="CA", sales=Sales(**span), deaths=Records(**span))
    years = audit_years(links.select("person", date=date(2010, 1, 1)), deaths, links, study)
    assert years["fault"].to_list() == [None, None, fault, None, None]


@pytest.mark.parametrize(
    ("more", "outcome"),
    [
        ("d1,2011-05-01,R99,Zebulon,Quixote,1961-02-03,M", True),
        ("d1,2011-04-30,,Zebulon,Quixote,1961-02-03,M", True),
        (",2011-05-01,X72,Zebulon,Quixote,1961-02-03,M", True),
        ("d1,2011-05-01,X95,Zebulon,Quixote,1961-02-03,M", None),
    ],
)
def test_records_of_one_death_become_one(tiny, tmp_path, more, outcome):
    reused = "d1,2010-06-01,I25,Another,Person,1931-01-05,M\n"
    result = fs.build_cohort(tiny(deaths=DEATHS + reused + more), tmp_path)
    assert lookup(result.tables["rows"], "outcome", "count") == {"another record of the same death": 1}
    assert cohort(tmp_path)["outcome"][-1] is outcome
    assert ("unknown causes" in checks(result)) == (outcome is None)


def test_a_sale_after_the_death_is_named_and_the_death_stands(tiny, tmp_path):
    late = "s4,2010-12-01,1,Zebulon,Quixote,1961-02-03,M,12 Secret Street,Davis,95616,.45,approved\n"
    result = fs.build_cohort(tiny(SALES + late, DEATHS.replace("2011-05-01", "2010-10-01")), tmp_path)
    rows = cohort(tmp_path)
    assert rows["outcome"].to_list() == [True, False, True, None]
    assert stages(result, "transactions")["left out: dated after the purchaser's death"] == 1
    assert pl.read_csv(tmp_path / "private/doubtful_sales.csv")["sale_key"].to_list() == [rows["sale_key"][-1]]


@pytest.mark.parametrize(("sex", "people"), [("M", 2), ("F", 3)])
def test_two_ids_are_one_purchaser_unless_the_records_differ(tiny, tmp_path, sex, people):
    sales = SALES.replace("09-01,1,Zebulon,Quixote,1961-02-03,M", f"09-01,7,Zebulon,Quixote,1961-02-03,{sex}")
    assert stages(fs.build_cohort(tiny(sales), tmp_path))["read"] == people


def test_causes_among_other_codes_and_recodes():
    assert {cause_class(text) for text in ("S019 X74", "s01.9, T14.1; X72", "X74 S019")} == {"firearm suicide"}
    assert {cause_class(text) for text in ("S019", "I469 X74")} == {None}
    text, died = pl.Series(["429", "429"]), pl.Series([date(1998, 12, 31), date(1999, 1, 1)])
    assert causes(text, died, {}).to_list() == ["other cause", None]
    assert causes(text, died, {"429": "firearm suicide"})[1] == "firearm suicide"


def test_namesakes_with_a_placeholder_birth_date_are_not_linked():
    namesakes = strangers(5, 3).with_columns(pl.col("id") - 100, birth_date=pl.lit("1900-01-01"))
    both = pl.concat([namesakes, strangers(150, 1)])
    found = fs.link_people(both, both)
    assert sorted(found.links["left_id"]) == list(range(100, 250))
    assert set(found.doubtful["left_id"]) >= set(range(5))


def test_a_birth_date_that_too_many_share_is_unknown():
    heap = pl.when(pl.col("id") < 130).then(pl.lit("1970-01-01")).otherwise("birth_date")
    blank = pl.lit(None, pl.String)
    cells = strangers(2000, 1).with_columns(birth_date=heap, middle_name=blank, address=blank)
    assert identities(cells, birth_dates(cells["birth_date"], ""), {})[0][
        "birth_date"
    ].is_null().arg_true().to_list() == list(range(30))


@pytest.mark.parametrize(
    ("setting", "left_out"),
    [
        ("", {"long gun": 1}),
        ('long_guns = true\nkeep = {status = ["Approved"]}', {"removed by a filter": 1}),
        ('drop = {city = ["fresno"]}', {"long gun": 1, "removed by a filter": 1}),
    ],
)
def test_filters_and_long_guns(tiny, tmp_path, setting, left_out):
    sales = SALES.replace("caliber", "gun_type").replace(",.45,", ",Bolt-action RIFLE,")
    result = fs.link_records(tiny(sales, study=STUDY.replace("[deaths]", f"{setting}\n[deaths]")), tmp_path)
    assert lookup(result.tables["rows"], "outcome", "count") == left_out


def test_a_filter_on_no_column_is_refused(tiny, tmp_path):
    with pytest.raises(fs.InputError, match="no column 'resident'"):
        fs.link_records(tiny(study=STUDY + 'keep = {resident = ["Y"]}'), tmp_path)


def test_dates_in_separate_columns(tiny, tmp_path):
    deaths = "id,DOD_YR,DOD_MO,DOD_DY,cause,first_name,last_name,DOB_YR,DOB_MO,DOB_DY,sex\n"
    deaths += DEATHS.split("\n", 1)[1].replace("-0", ",")
    fs.build_cohort(tiny(deaths=deaths), tmp_path)
    assert cohort(tmp_path)["outcome"].to_list() == [False, False, True]
    drafted = fs.draft_study([tmp_path / "sales.csv", tmp_path / "deaths.csv"], tmp_path / "draft.toml")
    assert not drafted.checks
    assert "from = 2010-02-01" in (tmp_path / "draft.toml").read_text()


@pytest.mark.parametrize(("county", "share"), [("09110", 1), ("09003", None)])
def test_planning_regions_are_counties_and_do_not_mix_with_the_old_ones(county, share):
    names = pl.Series(["Capitol Planning Region", "110", "9110", "Hartford"])
    assert county_or_region_ids(names, "CT").to_list() == ["09110"] * 3 + ["09003"]
    span = {"file": [], "first": date(2022, 1, 1), "through": date(2023, 12, 31)}
    study = Study(state="CT", sales=Sales(**span), deaths=Records(**span))
    sales = pl.DataFrame({"date": [date(2022, 6, 1), date(2023, 2, 1)], "county": "09110", "dealer_county": "09110"})
    deaths = pl.DataFrame({"date": [date(2022, 7, 1)], "county": county, "cause": "firearm suicide"})
    last = pl.DataFrame(list(county_context(sales, deaths, study))).row(1, named=True)
    assert (last["county_sales"], last["county_firearm_share"]) == (pytest.approx(1 / 12), share)


def test_the_later_census_vintage_wins(save):
    new = save("STATE,COUNTY,POPESTIMATE2020,POPESTIMATE2021\n06,001,30,40\n", "new.csv")
    old = save("STATE,COUNTY,POPESTIMATE2019,POPESTIMATE2020\n06,001,10,20\n", "old.csv")
    found = references.populations(Source(file=[str(new), str(old)]), "CA")
    assert lookup(found, "year", "population") == {2019: 10, 2020: 30, 2021: 40}


@pytest.mark.parametrize(("tract", "fails"), [("06113010602", False), ("06113010699", True)])
def test_tracts_of_another_census_fail_a_check(tiny, save, tmp_path, tract, fails):
    save(f"geoid,poor\n{tract},0.2\n", "acs.csv")
    sales = SALES.replace("zip", "tract").replace("95616", "06113010602").replace("93721", "")
    more = '[[community]]\nfile = "acs.csv"\nknown_from = 2000-01-01\n'
    assert ("tract vintage" in checks(fs.build_cohort(tiny(sales, study=STUDY + more), tmp_path / "out"))) == fails


@pytest.mark.parametrize(
    ("pending", "passed"), [("d1,2011-05-01,R99,Zebulon", True), ("d3,2011-06-01,R99,Yves", False)]
)
def test_a_pending_cause_is_unreadable_only_if_no_row_amends_it(tiny, tmp_path, pending, passed):
    result = fs.link_records(tiny(deaths=f"{DEATHS}{pending},Quixote,1961-02-03,M\n"), tmp_path / "out")
    assert checks(result)["reading"].passed is passed


def test_a_tract_that_a_spreadsheet_rounded_is_counted_as_unreadable(tiny, save, tmp_path):
    header = "date,first_name,last_name,dob,tract\n"
    save(f"{header}2010-03-25,Ann,Able,1970-01-13,6.04E+09\n2010-05-04,Bo,Baker,1971-03-02,6037990064\n", "a.csv")
    study = read_study(tiny(study=STUDY.replace('"sales.csv"', '"a.csv"')))
    assert reading.RawRecords(study, tmp_path).sales.unreadable["unreadable tract"] == 1


def test_small_files_read_together_keep_their_own_date_order_and_county_numbers(tiny, save, tmp_path, monkeypatch):
    header = "date,first_name,last_name,dob,county\n"
    save(f"{header}25/03/2010,Ann,Able,13/01/1970,1\n04/05/2010,Bo,Baker,02/03/1971,37\n", "a.csv")
    save(f"{header}06/25/2010,Cy,Cole,01/13/1972,1\n07/08/2010,Di,Dunn,02/03/1973,2\n", "b.csv")
    study, found = tiny(study=STUDY.replace('"sales.csv"', '["a.csv", "b.csv"]')), []
    for limit in (reading._BATCH_BYTES, 0):
        monkeypatch.setattr(reading, "_BATCH_BYTES", limit)
        sales = reading.RawRecords(read_study(study), tmp_path).sales
        found.append(sales.people.select(pl.col("date", "birth_date").dt.month(), sales.facts["county"]).rows())
    assert found[0] == found[1] == [(3, 1, "06001"), (5, 3, "06037"), (6, 1, None), (7, 2, None)]
