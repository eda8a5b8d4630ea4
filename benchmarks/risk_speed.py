"""Each risk step on simulated records, with the linkage's accuracy, and then the whole run from nothing.

python -m benchmarks.risk_speed [TRANSACTIONS]
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.timing import measured, row, table
from firearmstats.risk.vault import Vault


def link_accuracy(folder, out):
    """Precision, recall and women's recall, against the simulation's truth."""
    truth = pl.read_csv(folder / "true_links.csv")
    truth = truth.with_columns(person_key=Vault(out / "private").keyed("p", truth["purchaser_id"]))
    people, links = (
        pl.read_parquet(out / "private" / "steps" / "link" / f"frames.{name}.parquet") for name in ("people", "links")
    )
    deaths = pl.scan_csv(folder / "deaths", infer_schema=False).select("sfn", "dod").collect().sort("dod", maintain_order=True)["sfn"]
    found = people[links["person"]].with_columns(death_id=deaths.gather(links["death"]))
    right = found.join(truth, on=["person_key", "death_id"])
    return right.height / links.height, right.height / truth.height, right["female"].sum() / truth["female"].sum()


def main(size=4_976_391):
    table("Step", "Time and peak memory")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study, out = folder / "study.toml", folder / "out"
        for label, arguments in [
            ("`simulate`", ["simulate", "--transactions", size, "--out", folder]),
            ("`link`", ["link", study, "--out", out]),
            ("`predictors`", ["predictors", study, "--out", out]),
            ("`train`", ["train", study, "--out", out]),
            ("`score`", ["score", study, "--out", out]),
        ]:
            row(label, "{:.0f} s, {:.1f} GB".format(*measured("risk", *arguments)))
        row(
            "Links: precision, recall, women's recall",
            ", ".join(f"{value:.4f}" for value in link_accuracy(folder, out)),
        )
        row(
            "`run`, from nothing",
            "{:.0f} s, {:.1f} GB".format(*measured("risk", "run", study, "--out", folder / "whole")),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
