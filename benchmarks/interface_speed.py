"""Every command and public function, cold and warm, at three sizes, on inputs of awkward shapes.

python -m benchmarks.interface_speed [WORD ...]

With words, only the groups whose description holds one of them are run.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from glob import glob
from unittest.mock import patch

import numpy as np

import firearmstats as fs
from benchmarks import shapes
from benchmarks.timing import command, measured, row, seconds, table
from firearmstats import statespace

STUDY = "in/study.toml"
RICKER = {"r": 6.0, "sigma": 0.5, "phi": 10.0}


def commands(size):
    """By input: how to write it, its usual size, and each command on it with the function that does the same."""
    tables = sorted(glob("in/*.csv"))  # noqa: PTH207
    return {
        "rows of 200 columns": (shapes.wide_table, 30_000, {
            "incidents in.csv": lambda: fs.read_incidents("in.csv").explore(),
            "inspect in.csv": lambda: fs.inspect_file("in.csv"),
        }),
        "rows of a workbook": (shapes.workbook, 20_000, {
            "incidents in.xlsx": lambda: fs.read_incidents("in.xlsx").explore(),
        }),
        "files of five rows": (shapes.tiny_tables, 100, {
            f"incidents {' '.join(tables)}": lambda: fs.read_incidents(tables).explore(),
        }),
        "sparse days": (shapes.sparse_days, 3000, {
            "trend in.csv": lambda: fs.find_changes("in.csv"),
            "trend in.csv --out out": lambda: fs.write_report(fs.find_changes("in.csv"), "out"),
            "forecast in.csv": lambda: fs.forecast_counts("in.csv"),
        }),
        "sparse counties": (shapes.sparse_groups, 300, {
            "trend in.csv --by county": lambda: fs.find_changes("in.csv", by="county"),
        }),
        "sparse groups": (shapes.sparse_groups, 3, {
            "forecast in.csv --by county": lambda: fs.forecast_counts("in.csv", by="county"),
        }),
        "areas by age": (shapes.areas_by_age, 100, {
            "rates in.csv --by area": lambda: fs.estimate_rates("in.csv", by="area"),
            "rates in.csv --by area --out out": lambda: fs.write_report(fs.estimate_rates("in.csv", by="area"), "out"),
        }),
        "years of counties": (shapes.county_years, 3, {
            "rates in.csv --smooth": lambda: fs.estimate_rates("in.csv", smooth=True),
        }),
        "districts by week": (shapes.clustered_weeks, 20, {
            "excess in.csv --by district": lambda: fs.estimate_excess("in.csv", by="district"),
            "excess in.csv --by district --from 2022": lambda: fs.estimate_excess("in.csv", by="district", from_=2022),
        }),
        "small cities": (shapes.small_cities, 100, {
            "laws laws.csv": lambda: fs.list_laws("laws.csv"),
            "policy in.csv --laws laws.csv": lambda: fs.estimate_policy("in.csv", "laws.csv"),
        }),
        "files of one post": (shapes.tiny_archives, 10_000, {
            "stance ingest in --out out/a.parquet": lambda: fs.ingest_posts("in", "out/a.parquet"),
        }),
        "posts of 700 words": (shapes.long_posts, 20_000, {
            "stance ingest in.jsonl --out out/a.parquet": lambda: fs.ingest_posts("in.jsonl", "out/a.parquet"),
            "stance sample in.jsonl --out out/a.csv": lambda: fs.sample_posts("in.jsonl", "out/a.csv"),
            "stance classify in.jsonl --model model --out out/a.parquet":
                lambda: fs.classify_posts("in.jsonl", "model", "out/a.parquet"),
            "stance run in.jsonl --model model": lambda: fs.analyse_stance("in.jsonl", model="model"),
        }),
        "labels of 700 words": (shapes.long_labels, 300, {
            "stance train labels.csv --out out/model": lambda: fs.train_classifiers("labels.csv", "out/model"),
            "stance evaluate labels.csv --classifiers default,svm --no-grid":
                lambda: fs.evaluate_classifiers("labels.csv", classifiers=["default", "svm"], grid=False),
        }),
        "simulated posts": (shapes.finished_run, 20_000, {
            f"stance simulate --posts {size} --out out": lambda: fs.simulate_posts("out", size),
            "stance report run --out out": lambda: fs.write_dashboard("run", "out"),
        }),
        "sales, common outcome": (shapes.common_outcome, 50_000, {
            f"risk simulate --transactions {size} --out out": lambda: fs.simulate_study("out", size),
            "risk init in/sales in/deaths --out out/a.toml":
                lambda: fs.draft_study(["in/sales", "in/deaths"], "out/a.toml"),
            f"risk geocode {STUDY} --out out": lambda: fs.write_geocoder_files(STUDY, "out"),
            f"risk link {STUDY} --out steps": lambda: fs.link_records(STUDY, "again"),
            f"risk predictors {STUDY} --out steps": lambda: fs.build_cohort(STUDY, "again"),
            f"risk train {STUDY} --out steps": lambda: fs.analyse_risk(STUDY, "again"),
            f"risk score {STUDY} --out steps": lambda: fs.score_sales(STUDY, "again/private/risk.model", "again"),
            f"risk validate {STUDY} --model steps/private/risk.model --out out":
                lambda: fs.validate_model(STUDY, "again/private/risk.model", "out"),
        }),
    }  # fmt: skip


def _forest(size):
    x, y = shapes.wide_predictors(size)
    return lambda: fs.BalancedForestClassifier(100, random_state=0).fit(x, y).predict_proba(x)


def _classifier(size):
    texts, labels = shapes.texts(size, 700, 0)
    return lambda: fs.StanceClassifier().fit(texts[:300], labels[:300]).predict(texts)


def _linkage(size):
    sides = shapes.people(size)
    return lambda: fs.link_people(*sides)


def _engine(function, *more, **options):
    def prepared(size):
        y = statespace.simulate(statespace.ricker, RICKER, size)[0][0]
        return lambda: function(statespace.ricker, y, *more, **options)

    return prepared


FUNCTIONS = {
    "`BalancedForestClassifier`, rows of 300 columns": (_forest, 20_000),
    "`StanceClassifier`, posts of 700 words": (_classifier, 10_000),
    "`link_people`, people who all match": (_linkage, 50_000),
    "`simulate`, periods": (lambda size: lambda: statespace.simulate(statespace.ricker, RICKER, size), 1000),
    "`particle_filter`, periods": (_engine(statespace.particle_filter, RICKER), 1000),
    "`log_likelihood`, periods": (_engine(statespace.log_likelihood, RICKER), 1000),
    "`iterated_filter`, periods": (_engine(statespace.iterated_filter, RICKER), 100),
    "`global_search`, periods": (_engine(statespace.global_search, starts=4), 100),
    "`likelihood_grid`, periods": (_engine(statespace.likelihood_grid, RICKER, {"r": np.linspace(4, 8, 20)}), 100),
    "`profile`, periods": (_engine(statespace.profile, "r", np.linspace(4, 8, 8), starts=1, iterations=50), 100),
}


@contextlib.contextmanager
def empty_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


@contextlib.contextmanager
def nothing_compiled():
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, NUMBA_CACHE_DIR=folder, FIREARMSTATS_CACHE=folder),
    ):
        yield


def short_name(first, *rest):
    """A command, with the options that tell it from its neighbours in the table."""
    if first in ("stance", "risk"):
        return f"{first} {rest[0]}"
    return " ".join([first, *(word for word in rest if word in ("--out", "--smooth", "--from"))])


def time_commands(inputs):
    """The functions also run on the small input, untimed, so that they are warm by the usual size."""
    write, usual, _ = commands(0)[inputs]
    names, columns = [], []
    for size, cold in ((-(-usual // 10), True), (-(-usual // 10), False), (usual, False), (10 * usual, False)):
        with empty_folder():
            write(size)
            jobs, times = commands(size)[inputs][2], []
            for line, function in jobs.items():
                with nothing_compiled() if cold else contextlib.nullcontext():
                    took, memory = measured(*line.split())
                shutil.rmtree("out", ignore_errors=True)
                called = [] if cold or size > usual else [f"{seconds(function, 1):.2f}"]
                times.append([f"{took:.1f}", *called * (size == usual), *[f"{memory:.1f}"] * (size > usual)])
                shutil.rmtree("out", ignore_errors=True)
        names = [short_name(*line.split()) for line in jobs]
        columns.append(times)
    for name, *cells in zip(names, *columns, strict=True):
        row(f"`{name}`, {usual:,} {inputs}", *(cell for some in cells for cell in some))


def main(words):
    def wanted(name):
        return not words or any(word in name for word in words)

    table("Command, and its usual input", "First run", "Small", "Usual", "Its function", "Ten times", "GB")
    if wanted("--help"):
        row("`--help`", "", "", f"{seconds(lambda: command('--help'), 11):.2f}", "", "", "")
    if wanted("demo"):
        with empty_folder(), nothing_compiled():
            first, later = (seconds(lambda: command("demo"), 1) for _ in range(2))
        row("`demo`", f"{first:.0f}", "", f"{later:.0f}", "", "", "")
    for inputs in filter(wanted, commands(0)):
        time_commands(inputs)
    table("Function", "Usual size", "Small", "Usual", "Ten times")
    for name in filter(wanted, FUNCTIONS):
        prepared, usual = FUNCTIONS[name]
        times = [seconds(prepared(size), 1) for size in (usual // 10, usual // 10, usual, 10 * usual)]
        row(name, f"{usual:,}", *(f"{took:.2g}" if took < 1 else f"{took:.1f}" for took in times[1:]))


if __name__ == "__main__":
    main(sys.argv[1:])
