"""Recognise, prove or ask, on small invented files."""

import tomllib
from datetime import date, timedelta

import polars as pl
import pytest

import firearmstats as fs
from benchmarks.layouts import trial
from firearmstats.incidents.reading.known import sources
from tests.helpers import checks, lookup


def day(number):
    return date(2016, 1, 4) + timedelta(23 * number + number % 3)


def totals(path, **options):
    table = fs.read_incidents(path, **options).explore().tables["periods"]
    return {
        name: table[name].sum()
        for name in ("incidents", "people", "killed", "injured")
        if name in table and table[name].count()
    }


def victims(header, dead, alive):
    """Twenty incidents, each with one person killed and two injured."""
    rows = [
        f"K{n},{day(n)},{outcome},{20 + at},M" for n in range(20) for at, outcome in enumerate((dead, alive, alive))
    ]
    return "\n".join([header, *rows])


@pytest.mark.parametrize("seed", range(150))
def test_random_layouts_are_never_misread(seed, tmp_path):
    verdict, _, detail = trial(seed, tmp_path)
    assert verdict != "wrong", detail


def test_most_random_layouts_need_no_option(tmp_path):
    assert sum(trial(seed, tmp_path)[0] == "right" for seed in range(150, 200)) >= 45


@pytest.mark.parametrize(
    ("header", "dead", "alive"),
    [
        ("case_no,date,murder_flag,vic_age,vic_sex", "TRUE", "FALSE"),
        ("ref_key,occurred,fatal,age,sex", "1", "0"),
        ("incident_num,date,type,victim_age,victim_gender", "Fatal", "Non-Fatal"),
        ("Report #,Date,Offense,Age,Sex", "HOMICIDE", "SHOOTING"),
    ],
)
def test_a_row_for_each_victim(save, header, dead, alive):
    assert totals(save(victims(header, dead, alive))) == {"incidents": 20, "people": 60, "killed": 20, "injured": 40}


def test_without_an_id_incidents_are_unknown(save):
    text = "\n".join(line.partition(",")[2] for line in victims("id,date,fatal,age,sex", "Y", "N").splitlines())
    assert totals(save(text)) == {"people": 60, "killed": 20, "injured": 40}
    with pytest.raises(fs.InputError, match=r"columns=\{'id': \.\.\.\}"):
        fs.read_incidents(save(text)).count(min_killed=2)


def test_suspects_are_not_victims_and_the_unhurt_are_not_injured(save):
    people = ["Victim,Killed", "Victim,Injured", "Victim,Unharmed", "Suspect,Killed"]
    text = "incident_id,date,role,status\n" + "".join(f"{n + 1},{day(n)},{one}\n" for n in range(9) for one in people)
    assert totals(save(text)) == {"incidents": 9, "people": 27, "killed": 9, "injured": 9}


def test_a_person_with_a_row_for_each_officer_counts_once(save):
    rows = [f"C{n},{day(n)},O{officer},S{1 + n % 2},{30 + n},Yes\n" for n in range(10) for officer in (1, 2)]
    assert totals(save("CaseNumber,Date,Officer,Subject,SubjectAge,Fatal\n" + "".join(rows)))["killed"] == 10


def test_a_threshold_counts_the_whole_incident(save):
    incidents = fs.read_incidents(save(victims("case_no,date,fatal,age,sex", "Y", "Y")))
    assert incidents.count(measure="killed", min_killed=3, where={"age": 20}).table["count"].sum() == 20


def test_codes_are_no_population(save):
    path = save("date,killed,Pop Culture\n" + "".join(f"{day(n)},4,{n % 3}\n" for n in range(12)))
    assert "population" not in fs.inspect_file(path).tables["reading"]["role"]


def test_a_word_in_a_name_is_no_proof(save):
    rows = "".join(f"{day(n)},{1_100_000 + n},shot,1,4,2026-01-0{n % 9 + 1}\n" for n in range(12))
    path = save(f"date,y,manner_of_death,Children killed,Total killed or injured,Date updated\n{rows}")
    result = fs.read_incidents(path).explore()
    assert totals(path) == {"incidents": 12}
    assert "--column 'killed=Children killed'" in checks(result)["no column for killed"].message


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("date,dead,deaths\n2020-01-05,1,2\n2020-03-09,0,1\n", ["killed=dead", "killed=deaths"], {"killed": "deaths"}),
        (
            "incident date,event date,killed\n2020-01-05,2021-04-05,2\n2020-03-09,2021-06-02,1\n",
            ["'date=incident date'", "'date=event date'"],
            {"date": "event date"},
        ),
    ],
)
def test_rivals_are_shown_with_their_options_and_the_user_wins(save, command, text, options, columns):
    status, _, message = command("incidents", save(text))
    assert status == 2
    assert all(f"--column {option}" in message for option in options)
    assert text.splitlines()[1].split(",")[1] in message
    assert totals(save(text), columns=columns)["killed"] == 3


def test_events_or_totals_is_asked_when_the_rows_fit_both(save):
    path = save("year,killed\n1984,3\n1991,4\n1999,2\n2007,5\n")
    with pytest.raises(fs.InputError, match=r"(?s)layout='events'.*layout='counts'"):
        fs.read_incidents(path)
    assert totals(path, layout="events") == {"incidents": 4, "killed": 14}
    assert totals(path, layout="counts") == {"killed": 14}


@pytest.mark.parametrize(
    "text",
    [
        "state,2018,2019,2020,Total\nOhio,10,20,30,60\nUtah,1,2,3,6\nTotal,11,22,33,66\n",
        "Firearm deaths, by year\nstate,deaths_2018,deaths_2019,deaths_2020\nOhio,10,20,30\nUtah,1,2,3\n",
        "Year,state,n\n2018,Ohio,10\n,Utah,1\n2019,Ohio,20\n,Utah,2\n2020,Ohio,30\n,Utah,3\n",
        "year,measure,value\n"
        + "".join(f"{2017 + n},Deaths,{11 * n}\n{2017 + n},Rate per 100k,1.{n}\n" for n in (1, 2, 3)),
    ],
)
def test_shapes_of_one_table(save, text):
    assert lookup(fs.read_incidents(save(text)).count().table, "period", "count") == {
        "2018": 11,
        "2019": 22,
        "2020": 33,
    }


def test_a_column_for_each_month(save):
    counts = fs.read_incidents(save("Year,Jan,Feb,Mar,Apr,Total\n2020,1,2,3,4,10\n2021,5,6,7,8,26\n")).count()
    assert lookup(counts.table, "period", "count")["2021-02"] == 6


@pytest.mark.parametrize(
    ("key", "levels"), [("indicator", ("Shootings", "Arrests")), ("group", ("By sex,Male", "By age,Young"))]
)
def test_different_measures_are_not_added(save, key, levels):
    rows = [f"{year},{level},{year - 1900}\n" for year in range(2015, 2020) for level in levels]
    if key == "group":
        rows += [row.replace("Male", "Female").replace("Young", "Old") for row in rows]
    incidents = fs.read_incidents(save(f"year,{key}{',level' * (key == 'group')},count\n" + "".join(rows)))
    with pytest.raises(fs.InputError, match="cannot be added up"):
        incidents.count()
    assert incidents.explore().tables["periods"][key].n_unique() == 2


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        ("year,count\n2018/19,5\n2019/20,6\n", {}, ("2018/19", date(2018, 7, 1))),
        ("year,count\n2018/19,5\n2019/20,6\n", {"calendar": "April"}, ("2018/19", date(2018, 4, 1))),
        ("FY,quarter,count\n2019,1,5\n2019,2,6\n", {"calendar": "october"}, ("FY2019-Q1", date(2018, 10, 1))),
        ("year,week,count\n2014,52,5\n2014,53,6\n2015,1,7\n", {}, ("2014-12-21", date(2014, 12, 21))),
        ("year,week,count\n2015,52,5\n2015,53,6\n2016,1,7\n", {}, ("2015-12-21", date(2015, 12, 21))),
        ("week ending,count\n2020-01-10,5\n2020-01-17,6\n2020-01-24,7\n", {}, ("2020-01-04", date(2020, 1, 4))),
        ("ds,y\n2019-03-01,5\n2019-06-01,6\n2019-09-01,7\n", {}, ("2019-03", date(2019, 3, 1))),
        ("date,count\n2018-06-30,5\n2019-06-30,6\n2020-06-30,7\n", {}, ("FY2018", date(2017, 7, 1))),
    ],
)
def test_calendars(save, text, options, first):
    table = fs.read_incidents(save(text), **options).count().table
    assert table.select("period", "date").row(0) == first
    assert table["count"].null_count() == 0


def test_fiscal_months_in_no_order_are_asked_about(save):
    path = save("fiscal year,month,count\n" + "".join(f"2019,{month},5\n" for month in ("Apr", "Aug", "Dec", "Feb")))
    with pytest.raises(fs.InputError, match="calendar='october'"):
        fs.read_incidents(path)
    assert fs.read_incidents(path, calendar="october").table["date"].min() == date(2018, 12, 1)


def test_a_misspelt_month_is_named_and_not_dropped(save):
    with pytest.raises(fs.InputError, match=r"row 3.*'2020 Febuary' is not a date"):
        fs.read_incidents(save("year,month,count\n2020,January,5\n2020,Febuary,6\n2020,March,7\n2020,Total,18\n"))


def test_a_quote_that_shuts_in_a_later_row_is_refused(save):
    with pytest.raises(fs.InputError, match="row 2, column 'note': a quotation mark opens here"):
        fs.read_incidents(save('date,note,killed\n2020-01-01,"Big,1\n2020-02-02,x,1\n2020-03-03,a 16",1\n'))


FOOT = '"---"\n"Query Parameters:"\n"{}"\n"Show Zero Values: False"\n"Show Suppressed: False"\n"---"\n'


@pytest.mark.parametrize(
    ("parameter", "counted"),
    [
        ('ICD-10 Codes: X93 (Assault by handgun discharge); X94 (Assault by rifle,"\n"shotgun)', "firearm homicides"),
        (
            "ICD-10 113 Cause List: Intentional self-harm (suicide) by discharge of firearms (X72-X74)",
            "firearm suicides",
        ),
        ("ICD-10 Codes: C25 (Pancreas)", "deaths from C25 (Pancreas)"),
        ("States: Vermont (50)", "deaths (States: Vermont)"),
    ],
)
def test_the_footer_names_what_is_counted(save, parameter, counted):
    text = f"Notes\tYear\tYear Code\tDeaths\n\t2020\t2020\t50\n{FOOT.format(parameter)}"
    assert fs.read_incidents(save(text)).count().measure == counted


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("police-shootings", "id,name,date,manner_of_death,armed\n1,A B,2016-01-04,shot,gun\n", {"killed": 1}),
        (
            "k12",
            "Date,Killed (includes shooter),Wounded,Total Injured/Killed Victims\n1/14/2016,2,1,3\n",
            {"incidents": 1, "killed": 2, "injured": 1},
        ),
        (
            "homicide-reports",
            "ID,Year,Month,VicAge,VicCount,FileDate\nA,2010,May,20,1,011511\nA,2010,May,30,1,011511\n",
            {"incidents": 1, "killed": 2},
        ),
        (
            "chicago-victims",
            "CASE_NUMBER,DATE,VICTIMIZATION_PRIMARY,GUNSHOT_INJURY_I\nJ1,2020-01-15,HOMICIDE,YES\nJ1,2020-01-15,ROBBERY,YES\n",
            {"incidents": 1, "people": 2, "killed": 1, "injured": 1},
        ),
        (
            "gva-participants",
            "Incident Date,State,City Or County,Address,Participant Gender\n" + "2020-01-15,Ohio,Elm,1 Oak,male\n" * 2,
            {"incidents": 1, "people": 2},
        ),
        ("wisqars", "Year,Deaths,Crude Rate\n2020,15**,2.1**\nIntent: Suicide,,\n", {"killed": 15}),
        ("wisqars-nonfatal", 'Year,Estimated Number,Cases (Sample)\n2020,"27,007",562\n', {"injured": 27_007}),
        ("mapping-injury", "Period,Count,TTM_Date_Range\nTTM,40,x\n2022,25,\n2023,1-9,\n", {"killed": 25}),
    ],
)
def test_sources(save, source, text, expected):
    assert (fs.read_incidents(save(text)).source, totals(save(text))) == (source, expected)


def test_every_source_is_a_reading_in_the_users_format():
    assert all(
        source.format == 1 and (source.marks or name in ("other", "state-deaths")) for name, source in sources().items()
    )


def test_a_saved_reading_gives_the_same_result_and_can_be_edited(save, command, tmp_path):
    path, saved = save(victims('case_no,date,"fatal ""?""",age,sex', "Y", "N")), tmp_path / "reading.toml"
    status, result, _ = command("inspect", path, "--save", saved, "--json")
    assert (status, list(result["tables"])) == (0, ["reading", "rows"])
    assert {row["role"]: row["column"] for row in result["tables"]["reading"]}["id"] == "case_no"
    assert tomllib.loads(saved.read_text())["values"] == {"killed": ["Y"], "injured": ["N"]}
    assert totals(path, reading=saved) == totals(path)
    saved.write_text(saved.read_text().replace('["Y"]', '["x"]').replace('["N"]', '["Y"]').replace('["x"]', '["N"]'))
    assert totals(path, reading=saved)["killed"] == 40
    assert command("inspect", path, "--save", saved)[0] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "newer firearmstats"),
        ('rows = "person"', "unknown field `rows`"),
        ('row = "victim"', "row cannot be 'victim'"),
        ('source = "mars"', "source cannot be 'mars'"),
        ("row = ", "cannot be used as a reading"),
        ('[columns]\nkilled = "toll"', "no column 'toll'"),
    ],
)
def test_a_wrong_reading_is_explained(save, text, message):
    with pytest.raises(fs.InputError, match=message):
        fs.read_incidents(save("date\n2020-01-15\n"), reading=save(text, "reading.toml"))


def test_every_output_opens_with_the_reading(save, tmp_path):
    table = pl.DataFrame({"year": range(2000, 2012), "deaths": [20, 22, 19, 25, 21, 20, 18, 23, 22, 20, 24, 21]})
    incidents = fs.read_incidents(save(table.write_csv()))
    assert incidents.reading == "Read data.csv as counts by year, from 'deaths'."
    results = [incidents.explore(), fs.find_changes(incidents), fs.forecast_counts(incidents, origins=0)]
    assert all(result.summary.startswith(incidents.reading) for result in results)
    assert results[1].provenance["reading"]["columns"] == {"year": "year", "killed": "deaths"}


def test_a_filter_that_the_noun_already_says_is_not_repeated():
    deaths = fs.read_incidents(source="state-deaths")
    assert deaths.count(where={"intent": "homicide", "state": "Ohio"}).measure == "firearm homicides (state: Ohio)"
