"""The validation step: measure a stored model on people whom it was not trained on."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from firearmstats.core import progress
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.wording import number
from firearmstats.risk.disclosure.figures import Nearest, outwards, people_where, rows_where
from firearmstats.risk.disclosure.gate import Gate, Protected, stacked
from firearmstats.risk.disclosure.release import Step, Tables, worded
from firearmstats.risk.disclosure.vault import Vault
from firearmstats.risk.evaluation.calibration_slope import calibration_slope
from firearmstats.risk.evaluation.score_bands import band_tables, scored_rows
from firearmstats.risk.evaluation.scoring import (
    NEW_PEOPLE,
    recorded_people,
    require_predictors,
    training_check,
    unfamiliar_values,
)
from firearmstats.risk.evaluation.subgroups import subgroup_table
from firearmstats.risk.evaluation.validation import area_metric, measured, observed_over_expected
from firearmstats.risk.model.stored import RiskModel
from firearmstats.risk.model.training_people import TrainingPeople
from firearmstats.risk.records.disk import SLICE, Frame, side_by_side
from firearmstats.risk.records.study import Study
from firearmstats.risk.report import labels, sentences

METHODS = (
    "The stored model was applied unchanged, with its own horizon, calibration and thresholds. The test purchases are "
    "those with full follow-up by people whom it was not trained on. Intervals allow for several purchases by one "
    "person. The calibration slope is the coefficient of the predicted log odds in a logistic regression, and is 1 if "
    f"the risks are spread rightly. {sentences.SCORE}"
)
_DIED = pl.col("outcome")


def training_people(path: Path, model: RiskModel, out: Path) -> TrainingPeople:
    """Open the record of who trained the model, and refuse a model that has none."""
    training = recorded_people(path, model, out)
    if training is None:
        raise InputError(
            f"Nothing beside {path.name} says who trained it, so they cannot be left out. Use the model in the private "
            f"folder where it was trained, or train again. {NEW_PEOPLE}"
        )
    return training


def _metrics(scored: pl.DataFrame, gate: Gate, seed: int) -> Protected:
    """Tabulate discrimination and calibration."""
    score, risk, outcome, person = (scored[name].to_numpy() for name in ("score", "risk", "outcome", "person"))
    found = measured(score, outcome, person.astype(np.int64), seed)
    slope = pl.DataFrame([calibration_slope(risk, outcome, person)], ["value", "lower", "upper"], orient="row")
    rounded = gate.estimates(slope, **outwards(Nearest(0.05), "value")).labelled(metric="calibration_slope")
    rows = [*(area_metric(name, found, gate) for name in ("auc", "auc_pr")), observed_over_expected(scored, gate)]
    return stacked([*rows, rounded]).derive(labels.with_measures)


def _checks(metrics: pl.DataFrame) -> Iterator[Check]:
    """Check that the model ranks better than chance here, and that its risks hold."""
    if sentences.beats_chance(metrics):
        yield Check("signal", True, "The model ranks these purchases better than chance.")
    else:
        yield Check("signal", False, "On these purchases, the model cannot be told from chance.")
    ratios = metrics.filter(pl.col("metric").is_in(["observed_over_expected", "calibration_slope"])).drop_nulls()
    # Among millions of sales, a difference of a few percent is beyond chance but does not matter.
    wrong = ((pl.col("lower") > 1) | (pl.col("upper") < 1)) & ~pl.col("value").is_between(0.9, 1.1)
    if ratios.filter(wrong).height:
        message = "The predicted risks do not hold on these purchases. Quote observed rates, or train on these records."
        yield Check("calibration", False, message)
    else:
        yield Check("calibration", True, "The predicted risks are not clearly wrong on these purchases.")


def _summary(tables: Tables, study: Study, start: date) -> str:
    """Say what the model was tested on, and how it did."""
    sales, people, _, dead = tables["validated"].row(0)
    metrics = {name: rest for name, _, *rest in tables["metrics"].rows()}
    area = "{:.2f} (95% interval {:.2f} to {:.2f})".format(*metrics["auc"])
    text = (
        f"The model was tested on {sales:,} purchases in {study.state} since {start}, by {people:,} people whom it was "
        f"not trained on. Of those people, {dead:,} died by firearm suicide within {study.horizon_days} days of a "
        f"purchase. The AUC was {area}, where 0.5 is chance."
    )
    if None not in (ratio := metrics["observed_over_expected"]):
        shown = (number(value, 2) for value in ratio)
        text += " Such a death followed {} ({} to {}) times as many purchases as the model predicted.".format(*shown)
    if None not in (slope := metrics["calibration_slope"]):
        text += " The calibration slope was {:.2f} ({:.2f} to {:.2f}), where 1 is right.".format(*slope)
    return text


def validation_step(
    model: RiskModel,
    training: TrainingPeople | None,
    everyone: Frame,
    start: date,
    study: Study,
    vault: Vault,
    seed: int,
    workers: int | None,
) -> Step:
    """Measure the model on the cohort's sales from `start`, less those of any `training` people."""
    require_predictors(model, everyone)
    checks = [Check("training people", None, "These purchasers are taken to be new to the model, as you stated.")]
    unseen = np.ones(everyone.height, bool)
    if training is not None:
        unseen = training.positions(everyone["person_key"]) < 0
        checks = [_left_out_check(training, everyone)]
    marked = side_by_side(everyone, pl.DataFrame({"unseen": unseen}))
    rows = marked.filter("unseen", pl.col("left_out").is_null(), pl.col("date") >= start)
    gate = Gate.of(study, everyone, "validate", start, seed, model.thresholds, training is None)
    if not all(gate.shows(rows.filter(kind).select("person", "date")) for kind in (_DIED, ~_DIED)):
        raise InputError(
            f"Too few people who are new to the model died by firearm suicide within {study.horizon_days} days of a "
            f"sale since {start}. Give more years of sales and deaths, or an earlier --since."
        )
    with progress.step("Scoring"):
        scores = np.concatenate([model.scores(part, workers) for part in rows.iter_slices(SLICE)])
    scored = scored_rows(rows, scores, model)
    counts = {"purchases": rows_where(), "people": people_where(), "deaths": rows_where(_DIED)}
    tables = {
        "validated": gate.overall(scored, **counts, people_who_died=people_where(_DIED)),
        "metrics": _metrics(scored, gate, seed),
        **band_tables(scored, model, gate),
        "subgroups": subgroup_table(rows, scored, model, gate, seed),
    }
    checks += [*_checks(tables["metrics"].public), *unfamiliar_values(model, rows)]
    writers = (
        partial(_summary, study=study, start=start),
        partial(sentences.what_flags_find, horizon=study.horizon_days),
    )
    return vault.kept(Step({}, tables, checks, [worded(write, tables) for write in writers]))


def _left_out_check(training: TrainingPeople, everyone: Frame) -> Check:
    """Check that the training people were recognised, since any who were not would flatter the model."""
    if training_check(training, everyone).passed is None:
        return Check("training people", True, "The people who trained the model were left out.")
    message = (
        "Over 1% of the training people are not among these purchasers. If their ids or the files' names have changed, "
        "they were not left out, and these figures flatter the model. For another state's records, add --new-people."
    )
    return Check("training people", False, message, leads=True)
