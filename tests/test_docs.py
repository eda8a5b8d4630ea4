"""The examples in the how-to pages run, in order, in an empty folder that holds only the files they start from."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from benchmarks.__main__ import ACCURACY, SPEED
from scripts.write_reference import FOLDER, PAGES
from tests.rates.tables import DEATHS, by_age, people, wonder

ROOT = Path(__file__).parents[1]
COUNTIES = {1: "1-9", 3: "40", 5: "22"}


def shootings():
    rng = np.random.default_rng(1)
    days = np.datetime64("2000-01-01") + np.sort(rng.integers(0, 9131, 300))
    table = {"date": days, "state": rng.choice(["TX", "CA", "OH"], 300), "killed": rng.poisson(3, 300)}
    pl.DataFrame(table).write_csv("shootings.csv")


def deaths_by_age():
    rng = np.random.default_rng(1)
    years = [
        by_age(rng.poisson(np.multiply(DEATHS, factor)), years=[year], Sex=sex)
        for year in range(2012, 2024)
        for sex, factor in (("Male", 6), ("Female", 1))
    ]
    Path("wonder.txt").write_text(wonder(pl.concat(years), "Show Zero Values: True", "Show Suppressed: True"))
    people().write_csv("victims.csv")
    by_age().drop("deaths").write_csv("population.csv")


@pytest.mark.parametrize("page", sorted((ROOT / "docs" / "how-to").glob("*.md")), ids=lambda page: page.stem)
def test_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shootings()
    if page.stem == "stance":
        fs.simulate_posts(".", 3000, labels=500, audit=200, days=12)
    if page.stem == "rates":
        deaths_by_age()
    if page.stem == "county-maps":
        rows = (f"100{county:02},{year},{count}" for year in (2022, 2023) for county, count in COUNTIES.items())
        Path("counties.csv").write_text("\n".join(["fips,year,deaths", *rows]))
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    names = {}
    for number, (language, code) in enumerate(blocks):
        if language == "python":
            script = tmp_path / f"example_{number}.py"
            script.write_text(code)
            exec(compile(code, script, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            status, _, errors = command(*arguments)
            assert (program, status) == ("firearmstats", 0), f"{line}\n{errors}"


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_is_current(name):
    assert (FOLDER / name).read_text(encoding="utf-8") == PAGES[name](), "Run: python -m scripts.write_reference"


def test_every_benchmark_that_the_docs_quote_is_in_the_whole_run():
    text = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("benchmarks.md", "replication.md"))
    assert set(re.findall(r"python -m benchmarks\.([\w.]+)", text)) == {*ACCURACY, *SPEED}


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
