"""Inputs of awkward shapes. Each function writes or makes one of the given size, in the current folder."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import firearmstats as fs
from firearmstats.geography.counties import counties_of
from firearmstats.geography.states import STATES
from firearmstats.risk.simulate.people import as_recorded_again, new_people

_WORDS = pl.Series([f"{a}{b}{c}" for a in "bcdfglmnprst" for b in ("an", "el", "ir", "ou", "ax") for c in range(300)])
_LABELS = pl.Series(["pro-gun", "anti-gun", "neutral"])


def events(size):
    rng = np.random.default_rng(size)
    return pl.DataFrame(
        {
            "id": np.arange(size),
            "date": np.datetime64("2000-01-01") + np.sort(rng.integers(0, 9000, size)),
            "state": pl.Series(list(STATES)).gather(rng.integers(51, size=size)),
            "killed": rng.poisson(1, size),
        }
    )


def wide_table(size):
    codes = pl.Series(np.random.default_rng(0).integers(500, size=size))
    events(size).with_columns(**{f"item {number}": codes + number for number in range(196)}).write_csv("in.csv")


def workbook(size):
    events(size).write_excel("in.xlsx")


def tiny_tables(size):
    Path("in").mkdir()
    for number, part in enumerate(events(5 * size).iter_slices(5)):
        part.write_csv(f"in/{number}.csv")


def sparse_days(size):
    days = np.datetime64(date(2025, 1, 1)) - np.arange(size)[::-1]
    counts = np.random.default_rng(size).poisson(np.where(np.arange(size) < size / 3, 0.02, 0.05))
    pl.DataFrame({"date": days, "count": counts}).write_csv("in.csv")


def sparse_groups(size):
    rng, (group, year) = np.random.default_rng(size), np.divmod(np.arange(25 * size), 25)
    counts = rng.poisson(rng.lognormal(0.5, 1.2, size)[group])
    pl.DataFrame({"county": group, "year": 2000 + year, "count": counts}).write_csv("in.csv")


def areas_by_age(size):
    """Ten years of five-year age groups, for small areas in which many counts are suppressed."""
    rng = np.random.default_rng(size)
    area, year, age = np.indices((size, 10, 18)).reshape(3, -1)
    people = (rng.lognormal(11, 1, size)[area] * rng.uniform(0.9, 1.1, area.size)).astype(int)
    deaths = pl.Series(rng.poisson(people * 2e-5 * (1 + age)))
    bands = pl.Series([*(f"{5 * band}-{5 * band + 4}" for band in range(17)), "85+"])
    pl.select(
        area=pl.format("area {}", pl.Series(area)),
        year=pl.Series(2010 + year),
        age=bands.gather(age),
        deaths=pl.when(deaths.is_between(1, 9)).then(pl.lit("Suppressed")).otherwise(deaths.cast(pl.String)),
        population=pl.Series(people),
    ).write_csv("in.csv")


def county_years(size):
    """Rare and uneven counts for the nation's counties, with a tenth of them missing."""
    codes = pl.concat(counties_of(code) for code in STATES if code not in ("AK", "CT"))["county"]
    codes = codes.sample(fraction=0.9, seed=0)
    rng, (county, year) = np.random.default_rng(size), np.divmod(np.arange(len(codes) * size), size)
    people = rng.lognormal(10.3, 1.4, len(codes)).astype(int)[county] + 100
    deaths = rng.poisson(people * 4e-5 * rng.gamma(1.5, 1, len(codes))[county])
    cells = {"fips": codes.gather(county), "year": 2024 - year, "deaths": deaths, "population": people}
    pl.DataFrame(cells).write_csv("in.csv")


def clustered_weeks(size):
    """Six years of weeks for each district, in which events are few and come in clusters."""
    rng, (district, week) = np.random.default_rng(size), np.divmod(np.arange(312 * size), 312)
    counts = rng.negative_binomial(0.7, 0.7 / (0.7 + rng.lognormal(0.5, 1, size)[district]))
    weeks = np.datetime64("2018-01-01") + 7 * week
    pl.DataFrame({"district": [f"d{one}" for one in district], "week": weeks, "count": counts}).write_csv("in.csv")


def small_cities(size):
    """Thirty years of small counts. Over half of the cities adopt a law, each in a year of its own choosing."""
    rng, (city, year) = np.random.default_rng(size), np.divmod(np.arange(30 * size), 30)
    people = rng.lognormal(11.5, 0.8, size).astype(int)[city]
    counts = rng.poisson(people * 6e-5 * np.exp(rng.normal(0, 0.06, (size, 30)).cumsum(1)).ravel())
    names = pl.Series([f"Town {number}" for number in range(size)])
    cells = {"city": names.gather(city), "year": 1990 + year, "deaths": counts, "population": people}
    pl.DataFrame(cells).write_csv("in.csv")
    adopters = names.head(size * 3 // 5)
    pl.DataFrame({"city": adopters, "year": rng.integers(1997, 2016, len(adopters))}).write_csv("laws.csv")


def texts(size, words, seed):
    """Texts and their labels. One word in ten leans to the label."""
    rng = np.random.default_rng(seed)
    kind, picks = rng.integers(3, size=size), rng.zipf(1.2, (size, words)) % len(_WORDS)
    picks[:, ::10] += kind[:, None] - picks[:, ::10] % 3
    return _WORDS.gather(picks.ravel()).reshape((size, words)).arr.join(" "), _LABELS.gather(kind)


def long_labels(size):
    pl.DataFrame(dict(zip(("text", "label"), texts(size, 700, 1), strict=True))).write_csv("labels.csv")


def _comments(size, words, first=0):
    number = pl.int_range(first, first + size)
    return pl.select(
        id=number.cast(pl.String),
        author=pl.format("user{}", number % 5000),
        created_utc=1_600_000_000 + number * 7919 % 3_000_000,
        body=texts(size, words, 2 + first)[0],
    )


def long_posts(size):
    """Reddit comments of 700 words, with labels and a model."""
    with Path("in.jsonl").open("wb") as file:
        for first in range(0, size, 10_000):
            _comments(min(size - first, 10_000), 700, first).write_ndjson(file)
    long_labels(300)
    fs.train_classifiers("labels.csv", "model")


def finished_run(size):
    fs.simulate_posts(".", size, labels=500)
    fs.write_report(fs.analyse_stance("posts", "labels.csv"), "run")


def tiny_archives(size):
    for number, comment in enumerate(_comments(size, 20).iter_rows(named=True)):
        (folder := Path("in", str(number // 1000))).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.json").write_text(json.dumps(comment, indent=2))


def common_outcome(size):
    """One purchase in twenty is followed by the outcome, nobody has an id, and each kind of record is one file."""
    fs.simulate_study("in", size, outcome_rate=0.05, purchaser_ids=False)
    for kind in ("sales", "deaths"):
        paths = sorted(Path("in", kind).iterdir())
        rows = pl.concat(pl.read_csv(path, infer_schema=False) for path in paths)
        for path in paths:
            path.unlink()
        rows.sample(fraction=1, shuffle=True, seed=0).write_csv(f"in/{kind}/all.csv")


def people(size):
    rng = np.random.default_rng(size)
    left = new_people(rng.random(size) < 0.5, rng.integers(-15000, 5000, size), np.zeros(size, int), rng)
    born = pl.col("born").cast(pl.Date)
    return [
        side.select(id=pl.int_range(size), first_name="first", last_name="last", birth_date=born, address="street")
        for side in (left, as_recorded_again(left, 1, rng))
    ]


def wide_predictors(size):
    rng = np.random.default_rng(size)
    x = rng.standard_normal((size, 300), np.float32)
    return x, x[:, 0] + x[:, 1] * x[:, 2] + rng.standard_normal(size) > 0.7
