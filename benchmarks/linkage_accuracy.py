"""Precision and recall of `link_people` on FEBRL4, whole and cut so that few records match.

python -m benchmarks.linkage_accuracy
"""

import numpy as np
import polars as pl

import firearmstats as fs
from benchmarks.reference import REFERENCE_DATA
from benchmarks.timing import row, table


def febrl(address, matching=1.0, seed=0):
    """Precision and recall, when this share of each file has its match in the other."""
    order, shared = np.random.default_rng(seed).permutation(5000), round(5000 * matching / (2 - matching))
    middle, sides = (5000 + shared) // 2, []
    for name, kept in (("a", order[:middle]), ("b", order[middle - shared :])):
        rows = pl.read_csv(REFERENCE_DATA / "risk" / f"febrl4{name}.csv", infer_schema=False).rename(str.strip)
        rows = rows.filter(pl.col("rec_id").str.extract(r"(\d+)").cast(int).is_in(kept))
        place = pl.concat_str(
            "street_number", "address_1", "address_2", "suburb", "postcode", "state", ignore_nulls=True
        )
        sides.append(
            rows.select(
                id="rec_id",
                first_name="given_name",
                last_name="surname",
                birth_date="date_of_birth",
                **{"address": place} if address else {},
            )
        )
    links = fs.link_people(*sides).links
    right = (links["left_id"].str.extract(r"(\d+)") == links["right_id"].str.extract(r"(\d+)")).sum()
    return right / max(links.height, 1), right / shared


def main():
    table("Data", "Precision", "Recall")
    for address in (False, True):
        fields = "With the address" if address else "Name and birth date"
        row(f"FEBRL4. {fields}", *(f"{value:.3f}" for value in febrl(address)))
        cuts = np.array([febrl(address, 0.02, seed) for seed in range(10)])
        row(
            "The same, 2% match (mean and worst of ten cuts)", *(f"{own.mean():.3f}, {own.min():.3f}" for own in cuts.T)
        )


if __name__ == "__main__":
    main()
