from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import firearmstats as fs
from benchmarks.survival_accuracy import spells, standard_errors
from firearmstats.risk.records.residents import residents_of
from firearmstats.risk.records.study import Source
from firearmstats.risk.survival import follow_up
from firearmstats.risk.survival.estimators import poisson_interval
from firearmstats.risk.survival.general_population import Lexis, state_rates
from firearmstats.risk.survival.step import hazard_tables, incidence_table
from tests.helpers import checks
from tests.risk.conftest import exact, gate_for

# From R's survival 3.8-12, by `peer(spells(4000, 0), ...)`: survfit's states and standard errors, and pyears.
R = pl.DataFrame(
    [
        (3979, 0.002502379420, 0.00079033, 0.000750625751, 0.00043321, 10, 87.362081),
        (3928, 0.008530841407, 0.00145679, 0.003010400387, 0.00086772, 24, 248.906229),
        (3849, 0.010051007265, 0.00158123, 0.008584048119, 0.00146586, 6, 639.121150),
        (3761, 0.012362463608, 0.00175525, 0.015259766781, 0.00195511, 9, 936.873374),
        (3558, 0.017117951258, 0.00207406, 0.029765337224, 0.00273510, 18, 1853.275838),
        (3180, 0.024132597948, 0.00248912, 0.059815696191, 0.00389024, 25, 3359.003422),
        (2215, 0.046180863360, 0.00359838, 0.134954056730, 0.00594902, 68, 8068.744695),
        (871, 0.084760620249, 0.00557924, 0.244105903984, 0.00871697, 78, 7505.864476),
    ],
    ["at_risk", "firearm_suicide", "firearm_suicide_se", "other_death", "other_death_se", "deaths", "years"],
    orient="row",
)
SPAN = [(date(2000, 1, 1), date(2009, 12, 31))]


def test_cumulative_incidence_equals_rs():
    rows = spells(4000, 0)
    found = incidence_table(rows, gate_for(rows, smallest=1)).public
    assert found["at_risk"].to_list() == R["at_risk"].to_list()
    for cause in ("firearm_suicide", "other_death"):
        assert found[f"{cause}_per_1000"].to_numpy() / 1000 == pytest.approx(R[cause].to_numpy(), rel=1e-8)
        assert standard_errors(found, cause) == pytest.approx(R[f"{cause}_se"].to_numpy(), rel=0.04)


def test_deaths_and_person_years_equal_rs():
    rows = spells(4000, 0)
    found = hazard_tables(rows, None, gate_for(rows, smallest=1))["hazard"].public
    assert found["deaths"][:8].to_list() == R["deaths"].to_list()
    assert found["person_years"][:8].to_numpy() == pytest.approx(R["years"].to_numpy(), rel=1e-5)
    assert found["since_latest_purchase"][[0, 4, 5, 8]].to_list() == [
        "days 0 to 7",
        "days 181 to 365",
        "1 to 2 years",
        "after 10 years",
    ]
    assert found["lower"][0] == pytest.approx(1e5 * chi2.ppf(0.025, 20) / 2 / R["years"][0], rel=1e-5)


@pytest.mark.parametrize("mean", [6, 8, 12, 20, 40])
def test_a_count_that_is_shown_by_luck_keeps_its_coverage(mean):
    rng = np.random.default_rng(0)
    exact = rng.poisson(mean, 100_000)
    published = 10 * np.round((exact + rng.normal(0, 3, len(exact))) / 10)
    counts, times = np.unique(published[(published > 10) & (exact > 10)], return_counts=True)
    lower, upper = poisson_interval(counts, np.full(len(counts), 9 + 100 / 12), 15)
    assert np.average((lower <= mean) & (mean <= upper), weights=times) > 0.95


def test_noise_widens_a_poisson_interval():
    lower, upper = poisson_interval(np.array([0.0, 20, 20]), np.array([0.0, 0, 17]))
    assert (lower[0], upper[0]) == pytest.approx((0, -np.log(0.025)))
    assert lower[2] < lower[1] < 20 < upper[1] < upper[2]


@pytest.mark.parametrize("seed", range(5))
def test_no_published_step_rests_on_few_deaths(seed):
    rows = spells(1500, seed)
    hazard = hazard_tables(rows, None, gate_for(rows))["hazard"]
    assert (hazard.exact["deaths"].filter(hazard.public["deaths"].is_not_null()) >= 11).all()
    assert (hazard.public["deaths"] % 10 == 0).all()
    assert hazard.exact["deaths"].sum() == rows.filter(cause="firearm suicide").height
    steps = incidence_table(rows, gate_for(rows)).exact["firearm_suicide_per_1000"]
    assert np.diff(steps, prepend=0).min() >= 1000 * 11 / 1500 - 1e-9


def test_spells_follow_each_day_once_and_stop_at_an_unusable_year():
    bought = {
        0: ["2000-01-01", "2000-01-11", "2000-01-11", "2000-03-01"],
        1: ["2000-12-01", "2001-06-01", "2002-12-22"],
        2: ["2000-12-31"],
        3: ["1999-12-31", "2002-05-05"],
    }
    sales = pl.DataFrame([(who, day) for who, days in bought.items() for day in days], ["person", "date"], orient="row")
    sales = sales.with_columns(pl.col("date").str.to_date(), age=40.0, sex=pl.lit("male")).sort("date")
    died = [date(2000, 1, 15), date(2001, 1, 1), date(2002, 5, 5)]
    deaths = pl.DataFrame({"date": died, "cause": ["firearm suicide", "firearm suicide", None]})
    purchases = follow_up.purchase_days(sales, deaths, pl.DataFrame({"person": [0, 2, 3], "death": [0, 1, 2]}))
    covered = SimpleNamespace(first=date(2000, 1, 1), through=date(2002, 12, 31))
    spans = follow_up.usable_spans(covered, [(date(2001, 1, 1), date(2001, 12, 31))])
    latest, first = (
        scale(purchases, spans).select("person", "days", "cause").collect().rows()
        for scale in (follow_up.since_latest_purchase, follow_up.since_first_purchase)
    )
    rest = [(1, 31, None), (1, 10, None), (2, 1, None), (3, 1, "other cause")]
    assert latest == [(0, 10, None), (0, 5, "firearm suicide"), *rest]
    assert first == [(0, 15, "firearm suicide"), (1, 31, None), (2, 1, None)]


def residents(years):
    groups = [(female, *ages, 1000.0) for female in (False, True) for ages in ((0, 39), (40, 120))]
    table = pl.DataFrame(groups, ["female", "youngest", "oldest", "population"], orient="row")
    return pl.DataFrame({"year": years}, {"year": pl.Int32}).join(table, how="cross")


def test_state_rates_share_out_unknown_ages_and_allow_for_part_of_a_year():
    rows = [(20.0, "male"), (39.0, "male"), (40.0, "female"), (None, "male")]
    deaths = pl.DataFrame(rows, ["age", "sex"], orient="row")
    deaths = deaths.with_columns(date=date(2000, 12, 1), cause=pl.lit("firearm suicide"))
    rates = state_rates(deaths, residents([1999, 2000]), [(date(2000, 10, 20), date(2001, 1, 5))])
    one = 4 / 3 / (1000 * 73 / 365.25)
    assert rates["year"].unique().to_list() == [2000]
    assert rates.filter(age=25).sort("female")["rate"].to_list() == pytest.approx([2 * one, 0])
    assert rates.filter(age=90).sort("female")["rate"].to_list() == pytest.approx([0, one])


def test_expected_deaths_equal_a_sum_over_days():
    def rate(year, female, age):
        return (year - 1990) * (1 + 2 * female) * (1 + age // 10) / 1e5

    cells = [(year, sex, age) for year in range(2000, 2008) for sex in (False, True) for age in range(121)]
    rates = pl.DataFrame([(*cell, rate(*cell)) for cell in cells], ["year", "female", "age", "rate"], orient="row")
    rows = [(date(2000, 3, 9), 28.0, False, 3500), (date(2003, 12, 1), 69.0, True, 400)]
    rows += [(date(2001, 1, 1), None, True, 400), (date(2001, 1, 1), 30.0, None, 400)]
    own = pl.DataFrame(rows, ["date", "age", "female", "days"], orient="row")
    lexis = Lexis.of(rates, *SPAN[0])
    sums = [
        sum(
            rate(year, female, int(age + 0.5 + day / 365.25)) / 365.25
            for day in range(31, days)
            if (year := (start + timedelta(day)).year) < 2008
        )
        for start, age, female, days in rows[:2]
    ]
    assert lexis.expected(own, 31, 10**6) == pytest.approx([*sums, 0, 0], rel=0.005)
    assert lexis.covers(own, own["days"].to_numpy() - 1).tolist() == [False, True, False, False]


def test_purchasers_who_are_like_everyone_have_a_ratio_of_one():
    rng, size = np.random.default_rng(0), 60_000
    age, female = rng.integers(21, 70, size), rng.random(size) < 0.3
    young, old = 0.002 * (1 + 2 * ~female), 0.008 * (1 + 2 * ~female)
    until_forty = np.maximum(40 - age - rng.random(size), 0)
    wait = rng.exponential(1 / young)
    wait = 365.25 * np.where(wait < until_forty, wait, until_forty + rng.exponential(1 / old))
    rows = pl.select(
        person=np.arange(size),
        date=date(2000, 1, 1),
        age=age,
        female=female,
        days=np.minimum(np.ceil(wait), 3653).astype(int),
        cause=pl.when(pl.Series(wait < 3653)).then(pl.lit("firearm suicide")),
    )
    rates = residents(range(2000, 2010)).with_columns(age=pl.int_ranges("youngest", pl.col("oldest") + 1))
    rate = pl.when(pl.col("age") < 40).then(0.002).otherwise(0.008) * (3 - 2 * pl.col("female"))
    lexis = Lexis.of(rates.explode("age").with_columns(rate=rate), *SPAN[0])
    found = hazard_tables(rows, lexis, gate_for(rows))["mortality_ratio"].public
    assert found["observed"].sum() / found["expected"].sum() == pytest.approx(1, abs=0.03)
    assert ((found["lower"] < 1) & (found["upper"] > 1)).mean() >= 0.75


CENSUS = "STATE,NAME,SEX,AGE,ESTBASE2010_CIV,POPEST2010_CIV,POPEST2011_CIV\n" + "".join(
    f"{place},{sex},{age},1,{10 + sex},{20 + sex}\n"
    for place in ("0,United States", "6,California", "32,Nevada")
    for sex in range(3)
    for age in (*range(86), 999)
)
SEXES = {"sex": {"1": "male", "2": "female"}}


def test_the_censuss_layout_is_read_without_its_totals(save):
    found = residents_of(Source(file=[str(save(CENSUS, "people.csv"))], codes=SEXES), "CA")
    assert found.height == 2 * 2 * 86
    assert found.row(-1) == (2011, True, 85, 120, 22)


def test_a_wonder_export_gives_the_states_population(real):
    path = next(real.parent.rglob("wonder_suicide_state_sex_age_2018-2024.xls.gz"))
    found = residents_of(Source(file=[str(path)]), "AL")
    assert found.filter(year=2018, female=True, youngest=25).row(0) == (2018, True, 25, 34, 326143)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CENSUS, "residents.codes.sex"),
        ("year,sex,age,population\n2010,M,20-29,5\n2010,M,25-34,6\n", "some ages twice"),
        ("year,sex,age,race,population\n2010,M,20-29,a,5\n2010,M,20-29,b,5\n", "some ages twice"),
        ("county,year,sex,age,population\nYolo,2010,M,20-29,5\n", "by county"),
    ],
    ids=["numbered sexes", "overlap", "races", "counties"],
)
def test_populations_that_would_give_wrong_rates_are_refused(save, text, message):
    with pytest.raises(fs.InputError, match=message):
        residents_of(Source(file=[str(save(text, "people.csv"))]), "CA")


def test_a_run_counts_each_linked_suicide_once(simulated, run):
    steps = simulated / "out" / "private" / "steps"
    causes = pl.read_parquet(steps / "records" / "frames.deaths.parquet")["cause"]
    linked = causes.gather(pl.read_parquet(steps / "link" / "frames.links.parquet")["death"])
    assert exact(simulated / "out", "hazard")["deaths"].sum() == (linked == "firearm suicide").sum()
    assert {"hazard", "mortality_ratio", "cumulative_incidence"} <= {*run.tables} & {*run.charts}
    assert "general population" not in checks(run)
    assert "Counting from the latest purchase" in run.summary


def test_residents_may_give_their_state_by_its_fips_code(save):
    path = save("state,year,sex,age,population\n6,2010,M,20-24,500\n8,2010,M,20-24,70\n", "residents.csv")
    assert residents_of(Source(file=[str(path)]), "CA").rows() == [(2010, False, 20, 24, 500)]
