"""The scoring step: apply a stored model, and say what its scores can be trusted for."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.storage.writing import scratch, sha256
from firearmstats.core.wording import listing
from firearmstats.risk.disclosure.figures import ERROR_VARIANCE, people_where, rows_where
from firearmstats.risk.disclosure.gate import Gate, Protected
from firearmstats.risk.disclosure.release import Step, Tables, stated, stated_check, worded
from firearmstats.risk.disclosure.vault import Vault
from firearmstats.risk.evaluation.metrics import share_interval
from firearmstats.risk.model.stored import RiskModel
from firearmstats.risk.model.training_people import TRAINING_FILE, TrainingPeople
from firearmstats.risk.records.disk import SLICE, Frame
from firearmstats.risk.records.study import Study
from firearmstats.risk.report import sentences

_FLAG, _EXPECTED = "flag_top_5", 0.05
_MOST_UNFAMILIAR = 0.1
NEW_PEOPLE = "If none of them can be in these records, as with another state's, add --new-people."


def recorded_people(path: Path, model: RiskModel, out: Path) -> TrainingPeople | None:
    """Open any record of who trained the model at `path`, once it is certain that `out` will key their ids alike.

    The record is beside the model, or else in `out`, if the model was trained there and then copied.
    """
    ours = out / "private" / "key"
    for key in (ours, path.with_name("key")):
        training = TrainingPeople.load(key.with_name(TRAINING_FILE), sha256(path), len(model.forest.roots))
        if training is None or not key.is_file():
            continue
        if ours.exists() and sha256(ours) != sha256(key):
            raise InputError(
                f"{out} has another key, so the training people cannot be found. Use a new folder. {NEW_PEOPLE}"
            )
        return training
    return None


def require_predictors(model: RiskModel, everyone: Frame) -> None:
    """Refuse a study that lacks any of the model's predictors."""
    if lacking := [name for name in model.names if name not in everyone.columns]:
        raise InputError(
            f"The model needs {listing(lacking)}, which this study does not give. Add the missing "
            f"columns, tables or earlier years."
        )


def unfamiliar_values(model: RiskModel, rows: Frame) -> Iterator[Check]:
    """Name the predictors whose values the model never met, and so takes for missing."""
    shares = rows.select(
        (~pl.col(name).cast(pl.String).is_in(levels)).mean()
        for name, levels in zip(model.names, model.binning.levels, strict=True)
        if levels is not None
    )
    if odd := [share.name for share in shares if (share.item() or 0) > _MOST_UNFAMILIAR]:
        message = (
            f"Over 10% of the values of {listing(odd)} were never met in training, and count as missing. Give their "
            f"meanings under [sales.codes], in the words of the training records."
        )
        yield stated_check(Check("codes", False, message))


def training_check(training: TrainingPeople | None, everyone: Frame) -> Check:
    """Say whether the training people could be recognised among this study's purchasers."""
    if training is None:
        message = (
            "Nothing beside the model records who trained it. If they are among these purchasers, their scores "
            "reflect their own outcomes. Use the model in the private folder where it was trained, or train again."
        )
        return Check("training people", None, message)
    positions = training.positions(everyone["person_key"])
    if np.count_nonzero(np.bincount(positions + 1)[1:]) < 0.99 * len(training.people):
        message = (
            "Over 1% of the training people are not among these purchasers. If their ids or the files' names have "
            "changed, they are not marked, and their scores reflect their own outcomes. Train again. " + NEW_PEOPLE
        )
        return Check("training people", False, message)
    message = "The training people's sales are marked trained_on, and scored only by trees that never saw them."
    return Check("training people", None, message)


def _dates_check(left_out: Protected, study: Study) -> Iterator[Check]:
    """Count the sales that the study's dates kept from being scored."""

    def message(tables: Tables) -> str:
        count = tables["outside"]["count"].item()
        return (
            f"There is no score for {f'about {count:,}' if count else 'a few'} sales dated outside {study.sales.first} "
            f"to {study.sales.through}. To score newer sales, move through under [sales]."
        )

    outside = left_out.derive(lambda own: own.filter(records="sales", outcome="outside the dates covered"))
    if outside.public.height:
        yield Check("dates", None, worded(message, {"outside": outside}))


def _as_percents(counts: pl.DataFrame) -> pl.DataFrame:
    """Put each year's counts beside the percent flagged and its interval."""
    share = (counts["flagged"] / counts["sales"]).clip(upper_bound=1).to_numpy()
    lower, upper = share_interval(share, counts["flagged_people"].to_numpy(), counts["noise"].to_numpy())
    percents = {"percent_flagged": share, "lower": lower, "upper": upper}
    rounded = {name: (100 * own).round(1) for name, own in percents.items()}
    return counts.select("year", "sales", "flagged").with_columns(**rounded).fill_nan(None)


def _drift_check(years: pl.DataFrame) -> Check:
    """Check the latest year's share. It takes exact counts, since too few flags to publish may itself be the drift."""
    for year, sales, flagged, people in years.select("year", "sales", "flagged", "people").tail(1).rows():
        share = flagged / sales
        chance = 3 * np.sqrt(_EXPECTED * (1 - _EXPECTED) / people)
        if abs(share - _EXPECTED) > chance and not _EXPECTED / 2 <= share <= 2 * _EXPECTED:
            now = "over 10%" if share > _EXPECTED else "under 2.5%"
            message = (
                f"The threshold that flagged 5% of training sales flags {now} of those of {year}. "
                f"The sales have changed, so the risks may be wrong. Train on later years."
            )
            return Check("drift", False, stated(message))
        if chance < _EXPECTED:
            return Check(
                "drift", True, "The share flagged in the latest year is not clearly far from that in training."
            )
    return Check(
        "drift", None, "The latest year has too few scored sales to tell whether the share flagged has changed."
    )


def _drift(flags: pl.DataFrame, gate: Gate) -> tuple[Protected, Check]:
    """Tabulate the share that the top 5% threshold flags in each year, and check the latest year's."""
    rows = flags.drop_nulls(_FLAG).with_columns(year=pl.col("date").dt.year().cast(pl.String))
    rows = rows.cast({"year": pl.Enum(rows["year"].unique().sort())})
    flagged = pl.col(_FLAG)
    years = gate.by_level(
        rows,
        "year",
        sales=rows_where(),
        flagged=rows_where(flagged),
        people=people_where(),
        flagged_people=people_where(flagged),
        noise=ERROR_VARIANCE,
    )
    return years.derive(_as_percents), _drift_check(years.exact)


def scoring_step(
    model: RiskModel,
    training: TrainingPeople | None,
    new_people: bool,
    everyone: Frame,
    left_out: Protected,
    start: date,
    study: Study,
    vault: Vault,
    workers: int | None,
) -> Step:
    """Score the sales from `start` out of bag for any `training` people, and write `scores.csv`."""
    require_predictors(model, everyone)
    sales = everyone.filter(pl.col("date") >= start)
    flags = []
    with scratch(vault.folder) as room:
        with (room / "scores").open("wb") as file:
            for at, part in enumerate(chain([sales.lazy().head(0).collect()], sales.iter_slices(SLICE))):
                scored = model.scored(part, training, workers)
                scored.write_csv(file, include_header=at == 0)
                flags.append(part.select("person", "date", scored[_FLAG]))
        vault.write({"scores.csv": room / "scores"})
    flagged, drift = _drift(pl.concat(flags), Gate.of(study, everyone, start, model.thresholds))
    line = (
        f"Wrote scores to private/scores.csv. Each risk is that of firearm suicide within {model.horizon_days} "
        f"days. {sentences.PURPOSE}"
    )
    checks = [
        *([] if new_people else [training_check(training, everyone)]),
        *_dates_check(left_out, study),
        *unfamiliar_values(model, sales),
        drift,
    ]
    return vault.kept(Step({}, {"flagged": flagged}, checks, [stated(line)]))
