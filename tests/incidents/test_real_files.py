import polars as pl
import pytest

import firearmstats as fs
from tests.helpers import checks, lookup

SUICIDES = {"cause of death code": ["X72", "X73", "X74"]}


def totals(*paths, **options):
    periods = fs.read_incidents(*paths).explore(**options).tables["periods"]
    return periods["incidents"].sum(), periods["killed"].sum()


def test_every_file_reads_as_expected(real):
    expected = pl.read_csv(real / "EXPECTED.tsv", separator="\t", quote_char=None)
    for name, incidents, killed, _ in expected.filter(pl.col("file") != "violence_project_v4.xlsx").rows():
        found = totals(real / name)
        assert incidents in (None, found[0]), name
        assert killed in (None, found[1]), name


def test_two_shooters_make_one_incident_despite_a_stray_space(real):
    """EXPECTED.tsv says 176 and 1,259. That counts one incident twice, as its city is spelt two ways."""
    path = real / "violence_project_v4.xlsx"
    sheet = pl.read_excel(path, sheet_name="Full Database", read_options={"header_row": 1}, infer_schema_length=0)
    pair = sheet.filter(pl.col("Full Date").str.starts_with("1998-03-24"))
    assert sorted(pair["City"]) == ["Jonesboro", "Jonesboro "]
    assert pair["Number Killed"].to_list() == ["5", "5"]
    assert totals(path) == (176 - 1, 1259 - 5)


def test_overlapping_copies_equal_the_newest(real):
    assert totals(sorted(real.glob("mother_jones_20*"))) == (155, 1173)
    assert totals(sorted(real.glob("gva_*"))) == (6127, 6122)


def test_the_bundled_totals_agree_with_the_list(real):
    for least in (0, 4):
        bundled, listed = (
            fs.read_incidents(*paths).count(measure="killed", min_killed=least).table
            for paths in ([], [real / "mother_jones_2025-08.csv"])
        )
        assert bundled["count"].equals(listed["count"])
        assert bundled["exposure"].to_list() == pytest.approx(listed["exposure"].to_list())


def test_the_damaged_copy_is_called_out(real):
    incidents = fs.read_incidents(real / "mother_jones_damaged.csv")
    failed = {name for name, check in checks(incidents.explore()).items() if check.passed is False}
    assert failed >= {"repeated rows", "empty rows", "swapped dates"}
    with pytest.raises(fs.InputError, match="swapped"):
        incidents.count("month")


def test_exploration(real):
    periods = fs.read_incidents(real / "mother_jones_2019-08.csv").explore().tables["periods"]
    assert lookup(periods, "period", "fatality_rate")["1984"] == pytest.approx(28 / 48)
    assert lookup(periods, "period", "exposure")["2019"] == pytest.approx(216 / 365)


def test_every_row_of_the_ap_file_is_accounted_for(real):
    rows = fs.read_incidents(real / "ap_mass_killings.xlsx").rows
    assert dict(rows.rows()) == {"kept": 462, "first cause is not a shooting": 125, "no date": 1}


def test_wonder_files_join_and_count_population_once(real):
    table = fs.read_incidents(sorted(real.glob("wonder_firearms*"))).count(where=SUICIDES).table
    assert table["count"].gather([0, 7, 19]).to_list() == [16030, 16385, 23826]
    assert table["population"].is_between(240e6, 330e6).all()


def test_nics(real):
    assert fs.read_incidents(real / "nics_monthly.csv").count().table["count"].sum() == 460_378_391
