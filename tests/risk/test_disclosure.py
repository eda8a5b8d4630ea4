import re
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from firearmstats.risk.disclosure.figures import (
    Nearest,
    PerPerson,
    ShareOf,
    Tally,
    mean_of,
    people_where,
    rows_where,
    sd_of,
    total_of,
)
from firearmstats.risk.disclosure.gate import DisclosureError
from firearmstats.risk.disclosure.release import Step, public_result, stated, worded
from firearmstats.risk.evaluation.score_bands import _flagging, merged_edges
from firearmstats.risk.report.charts import risk_charts
from firearmstats.risk.report.sentences import what_flags_find
from tests.helpers import lookup
from tests.risk.conftest import STUDY, exact, gate_for

COUNTS = {"deaths", "transactions", "people", "men", "suicides", "others", "linked", "count", "all_firearm_suicides"}
COUNTS |= {"within_the_horizon", "with_any_purchase"}


def sales(people, seed=0, each=1):
    """Rows of people who buy `each` times, with ages."""
    rng = np.random.default_rng(seed)
    person = np.arange(people).repeat(each)
    days = pl.Series(rng.integers(10_000, 17_000, len(person)), dtype=pl.Int32).cast(pl.Date)
    return pl.DataFrame({"person": person, "date": days, "age": rng.integers(21, 80, people)[person]})


def figure(rows, measure, *settings, **options):
    return gate_for(rows, *settings, **options).overall(rows, value=measure).public.item()


def test_counts_are_unbiased_and_as_noisy_as_the_method_says():
    errors = np.array([figure(sales(40 + seed % 10, seed), people_where()) - 40 - seed % 10 for seed in range(400)])
    assert errors.mean() == pytest.approx(0, abs=0.6)
    assert errors.std() == pytest.approx((9 + 100 / 12) ** 0.5, rel=0.1)


@pytest.mark.parametrize(("smallest", "base"), [(5, 5), (11, 10), (20, 20)])
def test_few_people_give_no_figure_however_many_their_sales(smallest, base):
    for people in range(smallest):
        rows = sales(people, people, each=30)
        for measure in (people_where(), rows_where(), total_of("age"), mean_of("age"), sd_of("age")):
            assert figure(rows, measure, smallest=smallest) is None
    assert {figure(sales(203, seed), rows_where(), smallest=smallest) % base for seed in range(20)} == {0}


def test_a_smallest_cell_of_one_alters_nothing():
    assert figure(sales(3, each=2), rows_where(), smallest=1) == 6


def test_the_noise_depends_on_the_rows_and_not_on_their_order_or_numbering():
    rows = sales(300, each=2)
    again = rows.reverse().with_columns(299 - pl.col("person"))
    for measure in (rows_where(), people_where(), mean_of("age"), sd_of("age"), total_of("age")):
        assert [figure(rows, measure, run) for run in range(8)] == [figure(again, measure, run) for run in range(8)]


def test_a_rerun_without_one_person_does_not_show_which_cell_they_were_in():
    moved = {"own": 0, "other": 0}
    for seed in range(150):
        rows = sales(100 + seed % 20, seed).with_columns(
            level=pl.Series(["own", "other"]).gather(np.arange(100 + seed % 20) % 2)
        )
        both = [gate_for(own).by_level(own, "level", n=people_where()).public for own in (rows, rows[1:])]
        for level in moved:
            moved[level] += lookup(both[0], "level", "n")[level] != lookup(both[1], "level", "n")[level]
    assert 25 < moved["other"] <= moved["own"] < 2 * moved["other"]


def test_many_reruns_do_not_average_the_noise_away():
    cohorts = [sales(44, seed) for seed in range(20)]
    errors = [np.mean([figure(rows, people_where(), run) for run in range(40)]) - 44 for rows in cohorts]
    assert np.std(errors) > 1.4


def test_a_heavy_buyer_is_flattened_and_a_mean_that_they_dominate_is_withheld():
    rows = pl.concat(
        [sales(200), sales(1, each=90).with_columns(person=pl.lit(200, pl.Int64), age=pl.lit(900, pl.Int64))]
    )
    assert figure(rows, rows_where()) == pytest.approx(210, abs=20)
    assert (figure(rows, mean_of("age")), figure(rows, sd_of("age"))) == (None, None)


def test_a_skewed_mean_is_shown_only_if_its_noise_is_small_beside_it():
    def errors(size):
        for seed in range(30):
            earlier = np.random.default_rng(seed).negative_binomial(0.15, 0.3, size)
            if shown := figure(sales(size, seed).with_columns(earlier=earlier), mean_of("earlier")):
                yield abs(shown / earlier.mean() - 1)

    assert max(errors(300), default=0) < 0.25
    assert len(list(errors(5000))) == 30


def test_a_mean_with_its_sd_does_not_give_the_counts():
    """Of 500 sales, a few have one earlier purchase and the rest none."""
    right = 0
    for seed in range(100):
        rows = sales(500, seed).with_columns(earlier=(pl.col("person") <= seed % 10).cast(pl.Int64))
        mean, sd = (figure(rows, measure("earlier")) for measure in (mean_of, sd_of))
        guesses = [round(500 * value) for value in (mean, sd and sd**2) if value is not None]
        right += guesses[:1] == [seed % 10 + 1]
    assert right < 25


def test_two_means_do_not_give_the_age_of_the_person_between_them():
    errors = []
    for seed in range(60):
        rows = sales(200, seed)
        errors.append(200 * figure(rows, mean_of("age")) - 199 * figure(rows[1:], mean_of("age")) - rows["age"][0])
    assert np.std(errors) > 60


def test_rare_levels_are_not_named_unless_they_are_fixed():
    rows = sales(103).with_columns(level=pl.when(pl.col("person") < 3).then(pl.lit("rare")).otherwise(pl.lit("usual")))
    gate = gate_for(rows)
    assert gate.by_level(rows, "level", n=rows_where()).public["level"].to_list() == ["usual", "all others"]
    fixed = gate.by_level(rows.cast({"level": pl.Enum(["none", "rare", "usual"])}), "level", n=rows_where())
    assert (fixed.public["n"].to_list()[:2], fixed.exact["n"].to_list()) == ([None, None], [0, 3, 100])


def test_estimates_follow_their_rules():
    table = pl.DataFrame({"people": [5, 140, 4000], "auc": 0.73456, "share": 0.02, "n": [10, 0, 5004], "score": 0.614})
    rules = {"auc": PerPerson("people"), "share": ShareOf("people"), "n": Tally(), "score": Nearest(0.01)}
    assert gate_for(sales(50)).estimates(table, **rules).public.to_dict(as_series=False) == {
        "auc": [None, 0.73, 0.735],
        "share": [None, None, pytest.approx(0.02, abs=0.003)],
        "n": [None, None, pytest.approx(5000, abs=10)],
        "score": [0.61] * 3,
    }


def test_what_has_not_passed_the_gate_is_refused():
    rows = sales(50)
    gate = gate_for(rows)
    for column in ("age", "date"):
        with pytest.raises(DisclosureError, match=column):
            gate.estimates(rows.select(column))
    tables = {"size": gate.overall(rows, people=people_where())}
    line = worded(lambda own: f"{own['size'].item()} people", tables)
    for step in (
        Step(tables={"ages": rows}),
        Step(lines=["7 people died."]),
        Step(lines=[line + ", of whom 14.0% died"]),
        Step(checks=[fs.Check("late", None, "1,207 sales are late.")]),
    ):
        with pytest.raises(DisclosureError) as refusal:
            public_result([step], title="", provenance={})
        assert not re.search(r"\d", str(refusal.value))
    fine = Step(tables=tables, lines=[line, stated("Within 365 days."), "Over 5% lack purchases_10y."])
    assert public_result([fine], title="", provenance={}).tables["size"].equals(tables["size"].public)


def test_only_the_gate_makes_results_and_protected_tables():
    folder = Path(fs.__file__).parent / "risk"
    makers = {path for path in folder.rglob("*.py") if re.search(r"\b(Result|Protected)\(", path.read_text("utf-8"))}
    # A simulation describes no real person, and link_people returns the caller's own rows.
    assert {path.parent.name for path in makers if path.name != "link_people.py"} == {"disclosure", "simulate"}


def test_every_published_count_is_rounded_and_near_the_exact_one(run, simulated):
    for name, table in run.tables.items():
        for column in COUNTS & {*table.columns}:
            shown = table[column].drop_nulls()
            assert ((shown % 10 == 0) & (shown > 10)).all(), (name, column)
    for name, column in (("flow", "people"), ("match_rates", "linked"), ("suicides_by_month", "all_firearm_suicides")):
        assert 0 < (run.tables[name][column] - exact(simulated / "out", name)[column]).abs().max() < 20
    for name, column in (("metrics", "value"), ("thresholds", "sensitivity")):
        assert run.tables[name][column].to_list() == pytest.approx(exact(simulated / "out", name)[column], abs=0.1)


def test_a_percentage_beside_its_total_gives_back_only_published_counts(run):
    total, bought = run.tables["reach"].row(0)
    assert f"Of all {total:,} firearm suicides in the death records, {bought / total:.0%} had" in run.summary
    cases = run.tables["thresholds"].select(pl.col("sensitivity") / pl.col("ppv") / pl.col("flagged_share"))
    assert cases.to_series().drop_nulls().to_numpy() == pytest.approx(1 / run.tables["threshold_curve"]["ppv"][0])
    rates = run.tables["match_rates"].drop_nulls()
    assert (rates["percent_linked"] * rates["people"] / 100).to_list() == pytest.approx(rates["linked"].to_list())


def test_a_mean_has_too_few_digits_to_give_its_denominator(run):
    for name in ("table1_means", "purchasers"):
        values = run.tables[name].select(pl.col(pl.Float64)).unpivot()["value"].drop_nulls()
        assert all(float(f"{value:.3g}") == value for value in values)


def test_the_flow_gives_no_difference_that_the_text_withholds_nor_do_two_runs(tmp_path, command):
    fs.simulate_study(tmp_path, 1500, outcome_rate=0.04)
    study, found, truths = tmp_path / "study.toml", [], []
    text = study.read_text()
    for days in (0, 12):
        last = date(2016, 10, 5) - timedelta(15 + days)
        study.write_text(re.sub(r"through = 2016-\d\d-\d\d", f"through = {last}", text))
        found.append(command("risk", "predictors", study, "--out", tmp_path / "out", "--json")[1])
        truths.append(lookup(exact(tmp_path / "out", "flow"), "stage", "people"))
    flows = [{row["stage"]: row["people"] for row in own["tables"]["flow"]} for own in found]
    assert 0 < truths[0]["read"] - truths[0]["cohort"] < truths[1]["read"] - truths[1]["cohort"] < 10
    assert all(flow["left out: without full follow-up"] is None for flow in flows)
    assert all(count % 10 == 0 for flow in flows for count in flow.values() if count)
    assert all(f"by {flow['cohort']:,} people" in own["summary"] for flow, own in zip(flows, found, strict=True))


def test_the_folders_key_changes_no_protected_figure(tmp_path):
    fs.simulate_study(tmp_path, 600, outcome_rate=0.05)
    assert len({fs.build_cohort(tmp_path / "study.toml", tmp_path / name).to_json() for name in "ab"}) == 1


def test_a_study_of_two_people_publishes_no_figure(tiny, tmp_path):
    result = fs.build_cohort(tiny(study=STUDY.replace("smallest_cell = 1", "")), tmp_path)
    fs.write_report(result, tmp_path)
    figures = {own.name for table in result.tables.values() for own in table if own.dtype.is_numeric() and own.count()}
    assert figures == {"strangers"}
    assert result.summary.startswith("Too few people")


def test_the_headline_gives_the_top_band_with_its_interval_or_else_speaks_of_the_model(run):
    band = run.tables["ventiles"].row(-1, named=True)
    said = re.match(
        r"Of 1,000 flagged .* about (\d+) \(95% interval (\d+) to (\d+)\)", what_flags_find(run.tables, 365)
    )
    wanted = [band[name] for name in ("observed_per_1000", "lower", "upper")]
    assert [*map(int, said.groups())] == pytest.approx(wanted, rel=0.1)
    whole = {name: run.tables[name].head(1) for name in ("ventiles", "bands", "threshold_curve")}
    assert what_flags_find({**run.tables, **whole}, 365).startswith("The model ranked")
    assert "ventiles" not in risk_charts(whole | {"decision_curve": run.tables["decision_curve"].clear()})


def scored(seed, dead):
    """Sales with even scores, of which the first are followed by a death."""
    steps = np.random.default_rng(seed).integers(1001, size=1000)
    return sales(1000, seed).with_columns(step=steps, outcome=pl.col("person") < dead)


def test_bands_are_not_kept_for_their_upward_noise():
    errors = []
    for seed in range(60):
        rows = scored(seed, 100)
        gate = gate_for(rows)
        edges = merged_edges(rows, range(950, 0, -50), gate)
        bands = {str(ends): pl.col("step").is_between(*ends, "left") for ends in pairwise(edges)}
        counts = gate.by_condition(rows, "band", bands, deaths=rows_where(pl.col("outcome")))
        errors += (counts.public["deaths"] - counts.exact["deaths"]).to_list()
    assert len(errors) > 120
    assert np.mean(errors) == pytest.approx(0, abs=0.9)


def test_noise_does_not_make_a_threshold_seem_to_miss_nobody():
    found = [
        _flagging(rows, {"all": 0, "most": 150}, gate_for(rows)).public["sensitivity"]
        for rows in (scored(seed, 45) for seed in range(30))
    ]
    assert {everyone for everyone, _ in found} == {1}
    assert 0.6 < max(most or 0 for _, most in found) < 1


def test_rounding_never_narrows_an_interval(run, simulated):
    for name in ("metrics", "comparison", "subgroups"):
        shown, true = run.tables[name], exact(simulated / "out", name)
        areas = shown["metric"].is_in(["auc", "auc_out_of_bag"]) if name == "metrics" else shown["auc"].is_not_null()
        assert ((shown["lower"] <= true["lower"]) & (shown["upper"] >= true["upper"])).filter(areas).all()
