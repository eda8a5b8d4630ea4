"""What ordinary flaws in the records do to the count of people with the outcome, and to the AUC.

python -m benchmarks.flawed_records
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

import firearmstats as fs
from benchmarks.timing import row, table
from firearmstats.risk.simulate.purchases import FIRST, LAST_DEATH, LAST_SALE

Tables = tuple[pl.DataFrame, pl.DataFrame]
_CAUSE, _YEAR = pl.col("ucod"), pl.col("dod").str.head(4).cast(pl.Int32)
_FIREARM = _CAUSE.str.contains("X7[24]|955")
_STUDY = f"""state = "CA"
smallest_cell = 1
[sales]
file = "sales.csv"
from = {FIRST}
through = {LAST_SALE}
[deaths]
file = "deaths.csv"
from = {FIRST}
through = {LAST_DEATH}
codes.sex = {{1 = "male", 2 = "female"}}
"""


def clean_records(folder: Path, size: int) -> Tables:
    """Simulate sales and deaths. Each death has its `buyer`, which is not written to the study's files."""
    fs.simulate_study(folder, size, outcome_rate=0.04, seed=3)
    sales, deaths = (pl.read_csv(folder / kind / "*.csv", infer_schema=False) for kind in ("sales", "deaths"))
    links = pl.read_csv(folder / "true_links.csv").select(sfn="death_id", buyer="purchaser_id")
    return sales, deaths.join(links, on="sfn", how="left", maintain_order="left")


def write_study(folder: Path, sales: pl.DataFrame, deaths: pl.DataFrame) -> Path:
    sales.write_csv(folder / "sales.csv")
    deaths.drop("buyer").write_csv(folder / "deaths.csv")
    (folder / "study.toml").write_text(_STUDY)
    return folder / "study.toml"


def _amended(sales: pl.DataFrame, deaths: pl.DataFrame) -> Tables:
    pending = deaths.filter(_FIREARM).sample(fraction=0.3, seed=0).with_columns(ucod=pl.lit("R99"))
    return sales, pl.concat([pending, deaths])


def _year_twice(sales: pl.DataFrame, deaths: pl.DataFrame) -> Tables:
    return sales, pl.concat([deaths, deaths.filter(_YEAR == 2010)]).with_columns(sfn=pl.lit(None, pl.String))


def _two_ids(sales: pl.DataFrame, deaths: pl.DataFrame) -> Tables:
    """Give 7% of purchasers another id after their first sale."""
    buyer = pl.col("Purchaser ID")
    repeat = sales.filter(buyer.is_duplicated())["Purchaser ID"].unique(maintain_order=True)
    chosen = repeat.sample(round(0.07 * sales["Purchaser ID"].n_unique()), seed=0)
    again = buyer.is_in(chosen.implode()) & ~buyer.is_first_distinct()
    return sales.with_columns(pl.when(again).then(buyer + "b").otherwise(buyer)), deaths


def _late_sales(sales: pl.DataFrame, deaths: pl.DataFrame) -> Tables:
    """Add a sale ten days after one in seven of the purchasers' firearm suicides."""
    dead = deaths.filter(_FIREARM).drop_nulls("buyer").unique("buyer", maintain_order=True).gather_every(7)
    day = pl.col("dod").str.to_date("%Y%m%d").dt.offset_by("10d").dt.to_string("%m/%d/%Y")
    late = sales.unique("Purchaser ID", keep="last", maintain_order=True)
    late = late.join(dead.select("buyer", "dod"), left_on="Purchaser ID", right_on="buyer", maintain_order="left")
    late = late.with_columns(day.alias("Sale Date"), pl.col("DROS Number") + "L")
    return pl.concat([sales, late.select(sales.columns)]), deaths


def _recoded(where: pl.Expr, cause: pl.Expr) -> Callable[[pl.DataFrame, pl.DataFrame], Tables]:
    return lambda sales, deaths: (sales, deaths.with_columns(ucod=pl.when(where).then(cause).otherwise(_CAUSE)))


FLAWS: dict[str, Callable[[pl.DataFrame, pl.DataFrame], Tables]] = {
    "amended": _amended,
    "year twice": _year_twice,
    "two ids": _two_ids,
    "late sales": _late_sales,
    "nature of injury": _recoded(_FIREARM & (_YEAR >= 2012), "S019 " + _CAUSE),
    "recode": _recoded(_FIREARM & (_YEAR >= 2012), pl.lit("429")),
    "blank causes": _recoded(_YEAR >= 2013, pl.lit(None)),
}


def main() -> None:
    names = list(FLAWS)
    cases = {"none": [], **{one: [one] for one in names}, "the first five together": names[:5], "all together": names}
    with tempfile.TemporaryDirectory() as name:
        clean = clean_records(folder := Path(name), 16_000)
        truth = json.loads((folder / "truth.json").read_text())["outcome_people"]
        print(f"Of the buyers in 16,000 sales, {truth} have the outcome.\n")
        table("Flaw", "People with the outcome", "AUC (95% interval)", "Years named as unusable")
        for label, flaws in cases.items():
            sales, deaths = clean
            for flaw in flaws:
                sales, deaths = FLAWS[flaw](sales, deaths)
            own = Path(tempfile.mkdtemp(dir=folder))
            result = fs.analyse_risk(write_study(own, sales, deaths), own)
            count = result.tables["flow"].filter(stage="followed by firearm suicide")["people"].item()
            area = result.tables["metrics"].filter(metric="auc").select("value", "lower", "upper").row(0)
            years = pl.read_csv(own / "private/years.csv").drop_nulls("fault")["year"]
            row(label, count, "{:.3f} ({:.3f} to {:.3f})".format(*area), ", ".join(map(str, years)))


if __name__ == "__main__":
    main()
