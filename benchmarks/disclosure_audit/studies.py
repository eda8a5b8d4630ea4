"""One small study and its rerun: every number that they publish, and the true counts behind them."""

import contextlib
import io
import json
import re
import tempfile
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import firearmstats as fs
from firearmstats.core import progress

NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
LAST_SALE = date(2015, 10, 6)


def _in_text(text):
    """Yield each number under the words of its sentence, which are the same in other studies."""
    for sentence in re.split(r"(?<=\.)\s+|\n", text):
        for match in NUMBER.finditer(sentence):
            before = NUMBER.sub("#", sentence[: match.start()])
            yield f'"{before[-70:]}_"', float(match[0].replace(",", ""))


def _in_rows(name, rows):
    """Yield each cell under its row's words and its column. A column's sum under a first word is yielded too."""
    sums = Counter()
    for row in rows:
        words = [value for value in row.values() if isinstance(value, str)]
        label = NUMBER.sub("#", " / ".join(words[:2]))[:60]
        yield from ((f"{name}[{label}] {key}", value) for key, value in _in_text(". ".join(words)))
        for column, value in row.items():
            if isinstance(value, int | float) and not isinstance(value, bool) and np.isfinite(value):
                yield f"{name}[{label}].{column}", value
                if isinstance(value, int):
                    sums[f"sum of {name}[{words[0] if len(words) > 1 else ''}].{column}"] += value
    yield from sums.items()


def _in_chart(name, part):
    if isinstance(part, str) and part.startswith("[{"):
        part = json.loads(part)
    if isinstance(part, list) and part and all(isinstance(row, dict) and "mark" not in row for row in part):
        yield from _in_rows(name, part)
    elif isinstance(part, dict | list):
        for key, value in part.items() if isinstance(part, dict) else enumerate(part):
            if key in ("description", "text"):
                yield from _in_text(str(value))
            else:
                yield from _in_chart(name, value)


def _keyed(pairs):
    """Number the keys that recur."""
    seen = Counter()
    keyed = {}
    for key, value in pairs:
        keyed[f"{key} ({seen[key]})" if seen[key] else key] = value
        seen[key] += 1
    return keyed


def _public(result, screen):
    for text in (
        result.summary,
        result.methods,
        screen,
        *result.captions.values(),
        *(c.message for c in result.checks),
    ):
        yield from _in_text(text)
    yield from _in_text(json.dumps(result.provenance["settings"], default=str))
    for name, table in result.tables.items():
        yield from _in_rows(name, table.rows(named=True))
    for name, chart in result.charts.items():
        yield from _in_chart(f"chart {name}", chart.to_dict(validate=False))


def _counted(name, sales):
    yield f"sales {name}", sales.height
    yield f"people {name}", sales["person"].n_unique()


def _true_counts(private):
    """Count the cohort's own rows, and take the whole numbers of the private tables."""
    sales = pl.read_parquet(private / "steps" / "predictors" / "frames.cohort.parquet")
    yield from _counted("in all", sales)
    for column in ("left_out", "death"):
        for (level,), own in sales.group_by(column):
            yield from _counted(f"with {column} {level}", own)
    cohort = sales.filter(pl.col("left_out").is_null())
    parts = {
        "": cohort,
        " with the outcome": cohort.filter("outcome"),
        " without it": cohort.filter(~pl.col("outcome")),
    }
    for name, part in parts.items():
        yield from _counted(f"in the cohort{name}", part)
        for column in cohort.select(pl.col(pl.Categorical)).drop("left_out", "death").columns:
            for level in cohort[column].unique():
                yield from _counted(f"with {column} {level}{name}", part.filter(pl.col(column).eq_missing(level)))
        for column in ("age", "distance_km", "purchases_1y"):
            yield f"sales with {column} unknown{name}", part[column].null_count() + part[column].is_nan().sum()
    links = pl.read_parquet(private / "steps" / "link" / "frames.links.parquet")
    yield "people linked", links.height
    yield "people linked, without the outcome", links.height - cohort.filter("outcome")["person"].n_unique()
    for path in (*private.glob("*_unmerged.csv"), *private.glob("exact/*.csv"), private / "rows.csv"):
        table = pl.read_csv(path, infer_schema_length=None).select(pl.col(pl.String, pl.Int64))
        cells = _keyed(_in_rows(path.stem, table.rows(named=True)))
        yield from ((key, value) for key, value in cells.items() if isinstance(value, int))


def _run(study, out, modelled):
    with contextlib.redirect_stderr(io.StringIO()) as screen, progress.showing():
        result = (fs.analyse_risk if modelled else fs.build_cohort)(study, out, workers=1)
    return _keyed(_public(result, screen.getvalue())), _keyed(_true_counts(out / "private"))


def _join_years(folder):
    """Put a folder's yearly files in one, since small files take longer to open than to analyse."""
    paths = sorted(folder.glob("*.csv"))
    rows = pl.read_csv(paths, infer_schema=False)
    for path in paths:
        path.unlink()
    rows.write_csv(folder / "all.csv")


def numbers_of_study(seed, modelled):
    """The rerun ends some weeks sooner, so it lacks a few sales. Every other one is in the first run's folder."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fs.simulate_study(folder, int(rng.integers(2000, 3500)), outcome_rate=rng.uniform(0.035, 0.05), seed=seed)
        for kind in ("sales", "deaths"):
            _join_years(folder / kind)
        study = folder / "study.toml"
        public, secret = _run(study, folder / "out", modelled)
        study.write_text(
            study.read_text().replace(str(LAST_SALE), str(LAST_SALE - timedelta(int(rng.integers(5, 60)))))
        )
        again, then = _run(study, folder / ("out" if seed % 2 else "again"), modelled)
    gaps = {f"{key}, dropped in the rerun": value - then[key] for key, value in secret.items() if key in then}
    return {"public": public | {f"rerun {key}": value for key, value in again.items()}, "secret": secret | gaps}
