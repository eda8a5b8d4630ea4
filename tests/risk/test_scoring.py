import re
import shutil
from datetime import date

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import firearmstats as fs
from firearmstats.core.storage.stored import model_bytes, opened_model
from firearmstats.core.storage.writing import sha256
from firearmstats.risk.evaluation.scoring import _drift, training_check
from firearmstats.risk.model.training_people import TrainingPeople
from tests.helpers import checks, lookup
from tests.risk.conftest import exact, gate_for


def test_training_people_are_marked_and_scored_out_of_bag(simulated, run):
    private = simulated / "out/private"
    result = fs.score_sales(simulated / "study.toml", None, private.parent, ids=True)
    cohort = pl.read_parquet(private / "steps/predictors/frames.cohort.parquet", columns=["sale_key", "outcome"])
    scores = pl.read_csv(private / "scores.csv").join(cohort, on="sale_key").drop_nulls("outcome")
    metrics = lookup(exact(private.parent, "metrics"), "metric", "value")
    for trained, metric in ((True, "auc_out_of_bag"), (False, "auc")):
        own = scores.filter(trained_on=trained)
        assert roc_auc_score(own["outcome"], own["score"]) == pytest.approx(metrics[metric], abs=1e-9)
    assert "marked trained_on" in checks(result)["training people"].message
    assert result.tables["flagged"]["percent_flagged"].mean() == pytest.approx(5, abs=1)
    mine = pl.read_csv(simulated / "sales/2010.csv", infer_schema=False).select(id="DROS Number")
    assert mine.join(pl.read_csv(private / "sale_ids.csv"), on="id").join(scores, on="sale_key").height == mine.height


def test_another_folder_scores_the_training_people_out_of_bag_too(simulated, run, tmp_path):
    study, model = simulated / "study.toml", simulated / "out/private/risk.model"
    folders = simulated / "out", tmp_path / "other"
    for folder in folders:
        fs.score_sales(study, model, folder, since="2014")
    own, other = (pl.read_csv(folder / "private/scores.csv") for folder in folders)
    assert other["trained_on"].any()
    assert other.equals(own)
    result = fs.score_sales(study, model, tmp_path / "apart", since="2014", new_people=True)
    assert "training people" not in checks(result)
    with pytest.raises(fs.InputError, match="another key"):
        fs.score_sales(study, model, tmp_path / "apart")


def test_the_record_of_training_people_must_fit_the_model_and_the_study(simulated, run, tmp_path):
    path, digest = simulated / "out/private/risk.training", sha256(simulated / "out/private/risk.model")
    trees = run.tables["tuning"].filter("chosen")["trees"].item()
    assert TrainingPeople.load(path, "another model", trees) is None
    others = pl.DataFrame({"person_key": ["p0123456789abcdef"]})
    assert training_check(TrainingPeople.load(path, digest, trees), others).passed is False
    with opened_model(path, "risk training", 1) as (facts, arrays):
        arrays["seen"][0] = len(arrays["people"])
    (tmp_path / "damaged").write_bytes(model_bytes("risk training", 1, facts, arrays))
    with pytest.raises(fs.InputError, match="damaged"):
        TrainingPeople.load(tmp_path / "damaged", digest, trees)


def test_sales_past_through_are_counted_and_unknown_training_people_are_not_marked(simulated, run, tmp_path):
    fs.simulate_study(tmp_path, 1500)
    study = tmp_path / "study.toml"
    study.write_text(study.read_text().replace("through = 2015-10-06", "through = 2014-12-31"))
    result = fs.score_sales(study, shutil.copy(simulated / "out/private/risk.model", tmp_path), tmp_path / "out")
    assert "codes" not in checks(result)
    late = pl.read_csv(tmp_path / "sales/2015.csv", infer_schema=False).height
    said = re.search(r"no score for about (\d+0) sales", checks(result)["dates"].message)
    assert int(said[1]) == pytest.approx(late, abs=20)
    assert "Nothing beside the model records" in checks(result)["training people"].message
    assert "trained_on" not in pl.read_csv(tmp_path / "out/private/scores.csv").columns


def test_codes_that_the_model_never_met_are_named_and_the_model_is_on_record(simulated, run, tmp_path):
    fs.simulate_study(tmp_path, 600)
    study, model = tmp_path / "study.toml", simulated / "out/private/risk.model"
    study.write_text(study.read_text() + '\n[sales.codes.race]\nW = "group one"\n')
    result = fs.score_sales(study, model, tmp_path / "out", since="2010")
    assert "values of race were never met" in checks(result)["codes"].message
    assert result.provenance["settings"]["since"] == "2010-01-01"
    assert result.provenance["inputs"][-1] == {"name": "risk.model", "sha256": sha256(model)}


@pytest.mark.parametrize(("flagged", "shown", "passed"), [(50, 5.0, True), (150, 15.0, False), (5, None, False)])
def test_drift_in_the_share_flagged(flagged, shown, passed):
    sales = pl.DataFrame({"person": range(1000), "date": date(2020, 1, 1)})
    sales = sales.with_columns(flag_top_5=pl.col("person") < flagged)
    table, check = _drift(sales, gate_for(sales))
    (year,) = table.public.rows(named=True)
    assert (year["year"], year["percent_flagged"], check.passed) == ("2020", pytest.approx(shown, abs=1.2), passed)
    assert shown is None or year["lower"] < shown < year["upper"]


@pytest.mark.parametrize("size", [0, 4, 100])
def test_drift_is_not_judged_on_a_few_sales(size):
    sales = pl.select(person=pl.int_range(size)).with_columns(date=date(2020, 1, 1), flag_top_5=False)
    assert _drift(sales, gate_for(sales))[1].passed is None
