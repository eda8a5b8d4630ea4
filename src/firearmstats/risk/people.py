"""Two steps that read the raw records: linking purchasers to deaths, and keeping what is known of each sale."""

from __future__ import annotations

import polars as pl

from firearmstats.core import progress
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.wording import listing
from firearmstats.core.writing import scratch
from firearmstats.risk.linkage.identities import FIELDS
from firearmstats.risk.linkage.linking import error_sentence, gather, is_doubtful, match
from firearmstats.risk.records import RawRecords
from firearmstats.risk.suppression import alone, is_small, suppressed
from firearmstats.risk.vault import Step, Vault
from firearmstats.tables.reading import TableLike, read_table
from firearmstats.tables.writing import csv_bytes, editable_csv

DECISIONS = "decisions.csv"
_ANSWERS = dict.fromkeys(["yes", "y", "1", "true", "same", "match"], True) | dict.fromkeys(
    ["no", "n", "0", "false", "different"], False
)
_KEYS = ["person_key", "death_key"]


def stored_decisions(vault: Vault) -> pl.DataFrame:
    schema = {"person_key": pl.String, "death_key": pl.String, "same": pl.Boolean}
    path = vault.folder / DECISIONS
    return pl.read_csv(path.read_bytes(), schema=schema) if path.exists() else pl.DataFrame(schema=schema)


def add_decisions(vault: Vault, source: TableLike) -> None:
    """They are kept, and apply to every later run in this folder. A later answer replaces an earlier one."""
    table = read_table(source, lambda cells: sum("key" in cell.lower() for cell in cells))
    columns = [table.find(*names) for names in (["person_key"], ["death_key"], ["same", "decision"])]
    if None in columns:
        raise InputError(f"{table.origin.name} needs the columns person_key, death_key and same, as in review.csv.")
    rows = table.cells.select(
        pl.col(str(column)).str.to_lowercase().alias(name)
        for column, name in zip(columns, [*_KEYS, "same"], strict=True)
    )
    if len(wrong := (~rows["same"].is_in(list(_ANSWERS))).arg_true()):
        raise InputError(f"{table.place(wrong[0], str(columns[2]))}: write yes or no, or leave it blank.")
    answered = rows.drop_nulls().with_columns(pl.col("same").replace_strict(_ANSWERS, return_dtype=pl.Boolean))
    decisions = pl.concat([stored_decisions(vault), answered]).unique(_KEYS, keep="last", maintain_order=True)
    if any(decisions.filter("same")[name].is_duplicated().any() for name in _KEYS):
        raise InputError(
            f"With {table.origin.name}, one person or death would have two matches. Answer yes to one of them only."
        )
    vault.write({DECISIONS: csv_bytes(decisions)})


def _rates(people: pl.DataFrame, smallest: int) -> pl.DataFrame:
    parts = []
    for name, level in (
        ("sex", pl.col("sex").fill_null("unknown")),
        ("year of first purchase", pl.col("first").dt.year().cast(pl.String)),
    ):
        counts = (
            people.group_by(level=level)
            .agg(people=pl.len(), linked=pl.sum("linked"), others=(~pl.col("linked")).sum())
            .sort("level")
        )
        counts = counts.with_columns(percent_linked=100 * pl.col("linked") / pl.col("people"))
        parts.append(
            suppressed(counts, ["linked", "others"], ["people", "linked", "percent_linked"], smallest).select(
                pl.lit(name).alias("by"), pl.exclude("others")
            )
        )
    return pl.concat(parts)


def link_step(raw: RawRecords, vault: Vault, review: bool, workers: int | None) -> Step:
    """Gives `sales` (each row's `person`), `people` (each one's key) and `links` (`person` and the row of the
    `death`)."""
    sales, deaths, smallest = raw.sales.people, raw.deaths.people, raw.study.smallest_cell
    with scratch(vault.folder) as spill:
        with progress.step("Gathering sales into people"):
            person = pl.Series("person", gather(sales, spill, workers)).cast(pl.Int32)
            # The latest that is known of someone is the likeliest to be on a death record.
            rows = sales.select(
                person,
                *(
                    pl.when(pl.col(name).is_not_null()).then(pl.int_range(pl.len(), dtype=pl.UInt32)).alias(name)
                    for name in [*FIELDS, "purchaser_id", "date"]
                ),
            )
            latest = rows.group_by("person").agg(pl.all().max(), first=pl.min("date")).sort("person")
            people = pl.DataFrame([sales[name].gather(latest[name]) for name in FIELDS]).with_columns(
                alive=sales["date"].gather(latest["date"]), first=sales["date"].gather(latest["first"])
            )
            keys = vault.keyed(
                "p",
                sales["purchaser_id"]
                .gather(latest["purchaser_id"])
                .fill_null("sale " + sales["id"].gather(latest["first"])),
            )
        decided = stored_decisions(vault)
        death_keys = vault.keyed("d", deaths["id"] if decided.height or review else deaths["id"].clear())
        places = [
            own.to_frame(name).with_row_index(side).cast({side: pl.Int32})
            for own, name, side in zip((keys, death_keys), _KEYS, ("left", "right"), strict=True)
        ]
        decisions = (
            decided.join(places[0], on="person_key")
            .join(places[1], on="death_key")
            .select("left", "right", "same")
            .sort("left", "right")
        )
        matched = match(people, deaths.select(*FIELDS, died="date"), spill, workers, decisions)
    links = matched.pairs.filter("linked").select(person="left", death="right", probability="probability")
    frames = {"sales": person.to_frame(), "people": keys.to_frame("person_key"), "links": links}
    if review:
        doubtful = matched.pairs.filter(is_doubtful(pl.col("probability")))
        ones, others = people[doubtful["left"]], deaths[doubtful["right"]]
        shown = {
            f"{name}_{side}": own[name] for name in FIELDS for side, own in (("purchaser", ones), ("death", others))
        }
        sheet = doubtful.select(
            same=pl.lit(None, pl.String),
            probability=pl.col("probability").round(3),
            linked="linked",
            **shown,
            person_key=keys.gather(doubtful["left"]),
            death_key=death_keys.gather(doubtful["right"]),
        )
        vault.write({"review.csv": editable_csv(sheet)})
    checks = list(matched.checks)
    if decisions.height < decided.height:
        checks.append(
            Check(
                "decisions",
                False,
                "Some review decisions match no record. They belong to another folder's key, or to older files.",
            )
        )
    people = people.with_columns(linked=pl.int_range(pl.len(), dtype=pl.Int32).is_in(links["person"].implode()))
    hidden = is_small(links.height, smallest) or is_small(people.height - links.height, smallest)
    line = (
        "Too few purchasers were linked to deaths, or left unlinked, to give numbers."
        if hidden
        else f"Of {people.height:,} purchasers, {links.height:,} were linked to a death. {error_sentence(matched)}"
    )
    return Step(
        frames,
        {} if hidden else {"match_rates": _rates(people, smallest), "linkage_weights": matched.weights},
        checks,
        [line],
    )


def records_step(raw: RawRecords, vault: Vault) -> Step:
    """Gives `sales` and `deaths` with no identifier, and `rows`, which accounts for every row."""
    reads, smallest = {"sales": raw.sales, "deaths": raw.deaths}, raw.study.smallest_cell
    counted = [
        (kind, outcome, count)
        for kind, read in reads.items()
        for outcome, count in {"kept": read.facts.height, **+read.left_out}.items()
    ]
    faults = [(kind, fault, count) for kind, read in reads.items() for fault, count in (+read.unreadable).items()]
    rows, unreadable = (
        pl.DataFrame(own, {"records": pl.String, "outcome": pl.String, "count": pl.Int64}, orient="row")
        for own in (counted, faults)
    )
    often = [
        f"{fault} in the {kind}"
        for kind, fault, count in [*counted, *faults]
        if fault.startswith("unreadable") and count > 0.05 * reads[kind].facts.height
    ]
    message = (
        f"Over 5% of rows have an {listing(often)}. Check those columns and their codes."
        if often
        else "Under 5% of each column was unreadable."
    )
    checks = [Check("reading", not often, message)]
    for kind, source in (("sales", raw.study.sales), ("deaths", raw.study.deaths)):
        dates = reads[kind].facts["date"].to_physical().to_numpy()
        edges = pl.concat(
            [pl.Series([source.first]).to_physical(), pl.Series(dates), pl.Series([source.through]).to_physical()]
        )
        # Sales may stop early without harm, since no row then looks back on the gap.
        edges = edges[:-1] if kind == "sales" else edges
        # A gap that would usually hold fifty records is not chance.
        if (gap := edges.diff().sort()[-1]) > max(31, 50 * (edges[-1] - edges[0]) / len(dates)):
            raise InputError(
                f"The {kind} have a gap of {gap} days between {source.first} and {source.through}, which "
                f"would be read as no {kind}. Add the missing file, or correct the dates under [{kind}]."
            )
    with progress.step("Replacing ids"):
        sales = raw.sales.facts.with_columns(sale_key=vault.keyed("s", raw.sales.people["id"]))
    hide = alone(pl.col("count"), pl.col("count"), smallest)
    tables = {
        "rows": rows.filter(pl.col("outcome") != "kept").with_columns(hide),
        "unreadable": unreadable.with_columns(hide),
    }
    vault.write({"rows.csv": csv_bytes(pl.concat([rows, unreadable]))})
    return Step({"sales": sales, "deaths": raw.deaths.facts}, tables, checks)
