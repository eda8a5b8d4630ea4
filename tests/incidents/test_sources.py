"""Each trait of a real source, in a small invented file."""

import polars as pl
import pytest

import firearmstats as fs
from tests.helpers import checks, lookup

MOTHER_JONES = """case,location,date,fatalities,injured,total_victims,location,age_of_shooter
C,"Ash, Texas",3/14/2015,3,TK,TK,Other,-
B,"Oak, OH",3/14/15,5,1,6,School,20
A,"Elm,
Ohio",8/20/1984,6,2,8,Other,40
"""
WONDER = """"Notes"\t"State"\t"Year"\t"Year Code"\t"Cause of death"\tDeaths\tPopulation\tCrude Rate
\t"Ohio"\t"2000"\t"2000"\t"Self-harm, handgun"\t10\t1000\t1.0
\t"Ohio"\t"2000"\t"2000"\t"Assault"\t20\t1000\t1.0
\t"Iowa"\t"2000"\t"2000"\t"Assault"\t30\t1000\t1.0
\t"Ohio"\t"2001"\t"2001"\t"Assault"\tSuppressed\t1100\tSuppressed
\t"Iowa"\t"2001"\t"2001"\t"Assault"\t0\t1200\tUnreliable
"Total"\t"Ohio"\t"2000"\t"2000"\t\t30\t1000\t1.0
"---"
"Query Date: Jan 2, 2020"
Messages:
"""


def test_mother_jones(save):
    result = fs.read_incidents(save(MOTHER_JONES)).explore()
    periods = result.tables["periods"]
    assert periods["period"].to_list() == [str(year) for year in range(1982, 2016)]
    assert periods.row(1, named=True)["killed"] == 0
    last = periods.row(-1, named=True)
    assert (last["incidents"], last["killed"], last["injured"], last["mean_shooter_age"]) == (2, 8, 1, 20)
    assert (last["lower_bound"], last["fatality_rate"], last["exposure"]) == (True, None, 73 / 365)
    assert "at least 3 injured" in result.summary


def test_mother_jones_is_held_at_four_killed_unless_the_user_chooses(save):
    incidents = fs.read_incidents(save(MOTHER_JONES))
    assert incidents.count().table["count"].sum() == 3
    assert incidents.count().sound().table["count"].sum() == 2
    assert incidents.count(min_killed=0).sound().table["count"].sum() == 3
    assert set(incidents.count(by="state").table["group"]) == {"Ohio", "Texas"}


def test_a_renamed_copy_of_mother_jones_is_known_by_its_threshold():
    years = [*range(1982, 2020), *range(2013, 2020)]
    frame = pl.DataFrame({"when (date)": [f"{y}-06-20" for y in years], "dead": [4 if y < 2013 else 3 for y in years]})
    assert fs.read_incidents(frame).count().sound().table["count"].sum() == 31


@pytest.mark.parametrize(
    ("source", "text", "incidents", "killed"),
    [
        (
            "gva",
            "Incident ID,Incident Date,State,City Or County,Suspects Killed,Victims Killed\n"
            '1,"May 2, 2020",Ohio,Elm,1,2\n2,"May 2, 2020",Ohio,Elm,1,2\n2,"May 2, 2020",Ohio,Elm,1,2\n',
            2,
            4,
        ),
        ("gva", "Incident Date,City Or County,Address,# Killed\rMay 2 2015,Elm,1 Main,3\r", 1, 3),
        ("shooting-tracker", "Date,Shooter,Dead,Location,Article1\n1/2/2015,Unknown,1,Elm OH,x\n", 1, 1),
        (
            "stanford",
            "CaseID,Date,Number of Civilian Fatalities,Number of Enforcement Fatalities,Total Number of Fatalities\n"
            "1,8/1/66,3,1,5\n1,9/1/70,2,0,3\n",
            2,
            6,
        ),
        (
            "violence-project",
            "Case #,Offender,,,\nCase #,Full Date,City,State,Number Killed\n"
            "1,1998-03-04,Elm ,4,5\n2,1998-03-04,Elm,4,5\n3,1998-03-04,Oak,4,4\n",
            2,
            9,
        ),
        ("washington-post", "uid,nces_school_id,date,killed\n1,7,4/20/2001,0\n2,7,4/21/2001,1\n", 2, 1),
        ("ap", "date,num_victims_killed,firstcod\n2010-01-05,4,Shooting\n2010-01-06,9,Stabbing\n,4,Shooting\n", 1, 4),
    ],
)
def test_sources(save, source, text, incidents, killed):
    read = fs.read_incidents(save(text))
    periods = read.explore().tables["periods"]
    assert (read.source, periods["incidents"].sum(), periods["killed"].sum()) == (source, incidents, killed)


def test_wonder_keeps_suppressed_and_zero_apart_and_counts_people_once(save):
    incidents = fs.read_incidents(save(WONDER, "export.txt"))
    assert dict(incidents.rows.rows()) == {"kept": 5, "note or heading": 3, "total row": 1}
    counts = incidents.count()
    assert counts.table.select("count", "population").rows() == [(60, 2000), (0, 2300)]
    assert "lower bound" in checks(counts)["suppressed counts"].message
    assert incidents.count(by="state").table["count"].to_list() == [30, 0, 30, None]
    chosen = incidents.count(where={"cause of death": ["self-harm", "handgun"]})
    assert chosen.table.select("count", "population").row(0) == (10, 2000)
    assert chosen.origin.about_suicide


def test_a_period_that_wonder_marks_as_partial_is_not_taken_as_whole(save):
    text = (
        "Notes,Year,Year Code,Deaths\n,2022,2022,90\n,2023 (provisional),2023,95\n,2024 (provisional and "
        "partial),2024,20\n"
    )
    incidents = fs.read_incidents(save(text))
    assert incidents.count().table["period"].to_list() == ["2022", "2023"]
    assert incidents.count(through="2024-03").table["exposure"][-1] == pytest.approx(91 / 366)


def test_nics_starts_on_the_last_day_of_november_1998(save):
    text = (
        "month,state,permit,handgun,long_gun,totals\n1998-12,Ohio,1,,3,4\n1998-12,Guam,1,2,3,6\n1998-11,Ohio,0,1,0,1\n"
    )
    counts = fs.read_incidents(save(text)).count(measure="handgun")
    assert lookup(counts.table, "period", "exposure") == pytest.approx({"1998-11": 1 / 30, "1998-12": 1})
    assert "lower bound" in counts.origin.notes[-1]


def test_swapped_days_and_months_are_noticed(save):
    rows = [f"2015-{month:02}-20\n2015-{(month + 5) % 12 + 1:02}-{month + 1:02}\n" for month in range(1, 11)]
    incidents = fs.read_incidents(save("date\n" + "".join(rows)))
    assert checks(incidents.count())["swapped dates"].passed is False
