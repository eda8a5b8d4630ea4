"""`policy` on four real laws, for docs/replication.md.

python -m benchmarks.policy_accuracy
"""

import polars as pl

import firearmstats as fs
from benchmarks.policy_laws import DEATHS
from benchmarks.timing import row, table

LAWS = DEATHS.parent / "rand_state_firearm_laws_v5.xlsx"
MISSOURI = {"law": "permit to purchase", "unit": "Missouri"}
CONNECTICUT = {"law": "permit to purchase", "unit": "Connecticut"}
STAND_YOUR_GROUND = {"law": "stand your ground"}
CHILD_ACCESS = {"law": ["negligent storage", "safe storage"]}
CASES = (
    ("homicides", MISSOURI),
    ("homicides", MISSOURI | {"years": 3}),
    ("homicides", MISSOURI | {"years": 10}),
    ("suicides", MISSOURI),
    ("suicides", MISSOURI | {"years": 10}),
    ("homicides", CONNECTICUT | {"years": 10}),
    ("suicides", CONNECTICUT | {"years": 10}),
    ("homicides", STAND_YOUR_GROUND | {"through": 2019}),
    ("homicides", STAND_YOUR_GROUND),
    ("homicides", STAND_YOUR_GROUND | {"since": 1999, "through": 2017}),
    ("deaths", CHILD_ACCESS | {"through": 2019}),
    ("suicides", CHILD_ACCESS | {"through": 2019}),
)


def _change(*ratios):
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*(ratio - 1 for ratio in ratios))


if __name__ == "__main__":
    both = pl.read_csv(DEATHS).with_columns(firearm_deaths=pl.col("firearm_suicides") + pl.col("firearm_homicides"))
    deaths = fs.read_incidents(both.filter(pl.col("state") != "District of Columbia"))
    laws = pl.read_excel(LAWS, sheet_name="Database")
    table("Law", "Outcome", "Default (95% interval)", "Two-way", "Callaway and Sant'Anna", "Synthetic", "Sixth year")
    for outcome, options in CASES:
        result = fs.estimate_policy(deaths, laws, measure=f"firearm_{outcome}", workers=1, **options)
        (_, *default, _, _), *others = result.tables["effect"].rows()
        sixth = _change(*result.tables["event_study"].filter(year=6).row(0)[1:4])
        row(options, outcome, _change(*default), *(f"{other[1] - 1:+.1%}" for other in others), sixth)
