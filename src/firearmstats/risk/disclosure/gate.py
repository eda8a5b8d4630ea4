"""The gate, which every public number of `risk` passes.

A `Step` takes only `Protected` tables, and only a `Gate` makes those. To publish a new table:

    gate = Gate.of(study, cohort)  # Add any setting that changes the figures: Gate.of(study, cohort, seed).
    died = pl.col("outcome")
    counts = gate.by_level(cohort, "sex", deaths=rows_where(died), years=total_of("years_at_risk"))
    table = counts.derive(lambda own: own.with_columns(rate=pl.col("deaths") / pl.col("years")))
    line = worded(lambda tables: f"The highest rate is {tables['rates']['rate'].max():.3f}.", {"rates": table})
    return vault.kept(Step(tables={"rates": table}, lines=[line]))

- Rows need a `date`, and a whole number `person` unless each row is a different person.
- `by_level` groups by a column. `by_condition` takes groups that may overlap, such as those at risk in each interval.
  `figures.py` lists what they can measure. Any figure may come back null, because too few people stand behind it.
  `shows` tells beforehand. Merge sparse intervals or bands by `ample`, which does not bias their counts.
- Compute rates, ratios, cumulative incidence and their intervals in `derive`, from the table's own columns alone. Ask
  for `ERROR_VARIANCE` to widen an interval for the noise. The same function makes the exact table for `private/exact`.
- An estimate that counts cannot give, such as an AUC, goes through `estimates` with a rule for each numeric column.
- A sentence or check with a number in it must come from `worded`, or from `stated` if the number is a setting or a
  date. Both are in `release.py`. Draw charts from the result's tables.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from firearmstats.risk.disclosure.figures import Digits, Measure, Nearest, PerPerson, Rule, Setting, ShareOf, Tally
from firearmstats.risk.disclosure.perturbation import Cell, Perturbation, to_digits, to_step
from firearmstats.risk.records.disk import Frame

if TYPE_CHECKING:
    from firearmstats.risk.records.study import Study

OTHERS = "all others"
_GLANCE = 10_000
_FATES = ("date", "outcome", "death", "left_out", "cause", "linked")
_LABELS = (pl.String, pl.Boolean, pl.Categorical, pl.Enum, pl.Null)
Figures = dict[str, tuple[float | None, float | None]]
"""These are a group's figures by name, each as published and exact."""


class DisclosureError(RuntimeError):
    """A number was about to be published without passing the gate. It is a fault in the program, not in the input."""


@dataclass(frozen=True, repr=False, eq=False)
class Protected:
    """A table that has passed the gate, and its exact twin for `private/`. Only `disclosure/` constructs one."""

    public: pl.DataFrame
    exact: pl.DataFrame

    def derive(self, work: Callable[..., pl.DataFrame], *others: Protected) -> Protected:
        """Compute a table from this one and any `others`. `work` must use no figure but those that it is given."""
        parts = (self, *others)
        return Protected(work(*(part.public for part in parts)), work(*(part.exact for part in parts)))

    def labelled(self, **labels: str) -> Protected:
        """Put columns of constant text first."""
        columns = [pl.lit(text).alias(name) for name, text in labels.items()]
        return self.derive(lambda table: table.select(*columns, pl.all()))


def stacked(tables: Iterable[Protected]) -> Protected:
    """Put one or more protected tables one above another."""
    first, *rest = tables
    return first.derive(lambda *own: pl.concat(own, how="vertical_relaxed"), *rest)


def labels_only(table: pl.DataFrame) -> Protected:
    """Release a table of text that names no person. Any other column is refused."""
    if undeclared := [name for name, kind in table.schema.items() if kind not in _LABELS]:
        raise DisclosureError(f"The columns {undeclared} have no disclosure rule. See disclosure/gate.py.")
    return Protected(table, table)


def _cell(rows: pl.DataFrame) -> Cell:
    """Take the people and dates of some rows."""
    person = rows["person"].to_numpy() if "person" in rows.columns else np.arange(rows.height)
    # People's numbers index an array, which for a few rows of a large study would be nearly empty.
    if 20 * len(person) < person.max(initial=0):
        person = np.unique(person, return_inverse=True)[1]
    return Cell(person.astype(np.intp), rows["date"].to_physical().to_numpy())


def _measured(rows: pl.DataFrame, measure: Measure) -> tuple[Cell, Any]:
    """Take the cell of the rows that a measure covers, and their values if it has any."""
    tests = [] if measure.where is None else [measure.where]
    if measure.value is None:
        return _cell(rows.filter(tests) if tests else rows), None
    own = rows.filter(*tests, pl.col(measure.value).is_finite())
    return _cell(own), own[measure.value].cast(pl.Float64).to_numpy()


def _needed(rows: Frame, measures: Mapping[str, Measure], conditions: Iterable[Any], *names: str) -> pl.DataFrame:
    """Read only the columns that some measures and conditions use."""
    tests = [*conditions, *(measure.where for measure in measures.values())]
    used = {name for test in tests if test is not None for name in test.meta.root_names()}
    used |= {"person", "date", *names, *(measure.value for measure in measures.values())}
    return rows.select(pl.selectors.by_name([name for name in rows.columns if name in used]))


def _exact(measure: Measure, cell: Cell, values: Any) -> float | None:
    """Compute a measure with no protection."""
    match measure.kind:
        case "rows":
            return len(cell.person)
        case "people":
            return cell.people
        case "total":
            return float(values.sum())
        case "mean":
            return float(values.mean()) if len(values) else None
        case "sd":
            return float(values.std(ddof=1)) if len(values) > 1 else None
    return 0.0


@dataclass(frozen=True, repr=False)
class Gate:
    """Releases the figures of one step of one run. With `smallest_cell = 1`, it alters nothing."""

    _rules: Perturbation

    @classmethod
    def of(cls, study: Study, rows: Frame, *settings: object) -> Gate:
        """Make the gate for a step's rows, and for the settings that change its figures.

        The secret behind the noise is a hash of each day's exact counts, by outcome. So the same records give the
        same result in any folder, and nothing that is published reveals it.
        """
        fates = [name for name in _FATES if name in rows.columns]
        daily = rows.lazy().group_by(fates).len().collect().cast(pl.String).sort(fates)
        secret = hashlib.blake2b(f"{daily.write_csv()}{study.horizon_days}{settings}".encode()).hexdigest()
        return cls(Perturbation(study.smallest_cell, secret))

    @property
    def _open(self) -> bool:
        return self._rules.smallest == 1

    @property
    def threshold(self) -> float:
        """Give the count of people below which one is blank. It is zero if none is."""
        return 0 if self._open else self._rules.threshold

    def shows(self, rows: pl.DataFrame) -> bool:
        """Say whether these rows have enough people for their figures to be published."""
        return self._passes(rows, lambda cell: self._rules.people(cell) is not None)

    def ample(self, rows: pl.DataFrame) -> bool:
        """Say whether these rows have so many people that their figures do not owe their publication to the noise."""
        return self._passes(rows, self._rules.ample)

    def _passes(self, rows: pl.DataFrame, enough: Callable[[Cell], bool]) -> bool:
        """Apply a test of the number of people."""
        if self._open:
            return rows.height > 0
        # Most groups of a large study have plenty of people in their first rows alone.
        glance = rows.get_column("person", default=None) if rows.height > _GLANCE else None
        plenty = glance is not None and glance.head(_GLANCE).n_unique() > 5 * self._rules.smallest
        return plenty or enough(_cell(rows))

    def _protected(self, measure: Measure, cell: Cell, values: Any) -> float | None:
        """Compute a measure as it is published."""
        if measure.kind == "error_variance":
            return self._rules.error_variance
        protect: Callable[..., float | None] = getattr(self._rules, measure.kind)
        return protect(cell) if values is None else protect(cell, values)

    def _figures(self, rows: pl.DataFrame, measures: Mapping[str, Measure]) -> Figures:
        """Measure one group."""
        cells: dict[tuple[int, str | None], tuple[Cell, Any]] = {}
        figures = {}
        for name, measure in measures.items():
            if (same := (id(measure.where), measure.value)) not in cells:
                cells[same] = _measured(rows, measure)
            exact = _exact(measure, *cells[same])
            figures[name] = exact if self._open else self._protected(measure, *cells[same]), exact
        return figures

    def _table(self, name: str, groups: Iterable[tuple[str, pl.DataFrame]], measures: dict[str, Measure]) -> Protected:
        """Measure each labelled group."""
        found = [(label, self._figures(rows, measures)) for label, rows in groups]
        types = {column: pl.Int64 if own.kind in ("rows", "people") else pl.Float64 for column, own in measures.items()}
        sides = ([(label, *(pair[side] for pair in own.values())) for label, own in found] for side in (0, 1))
        return Protected(*(pl.DataFrame(side, {name: pl.String, **types}, orient="row") for side in sides))

    def overall(self, rows: Frame, **measures: Measure) -> Protected:
        """Measure all the rows, as a table of one row."""
        table = self._table("group", [("", _needed(rows, measures, []))], measures)
        return table.derive(lambda own: own.drop("group"))

    def by_condition(self, rows: Frame, name: str, groups: Mapping[str, pl.Expr], /, **measures: Measure) -> Protected:
        """Measure the rows that meet each condition. The column `name` has the conditions' labels."""
        read = _needed(rows, measures, groups.values())
        return self._table(name, ((label, read.filter(test)) for label, test in groups.items()), measures)

    def pooled(self, rows: pl.DataFrame, by: str, among: pl.Expr | None = None) -> pl.Series:
        """Give each row's level as text, and merge those that few people have, `among` the rows that count."""
        levels = rows[by].cast(pl.String).fill_null("unknown")
        counted = rows.with_columns(levels) if among is None else rows.with_columns(levels).filter(among)
        common = [level for (level,), own in counted.group_by(by) if self.shows(own)]
        return levels.to_frame().select(pl.when(pl.col(by).is_in(common)).then(by).otherwise(pl.lit(OTHERS)))[by]

    def by_level(self, rows: Frame, by: str, /, **measures: Measure) -> Protected:
        """Measure the rows at each level of a column.

        Rare levels are merged, since even a name could give a person away. An Enum's levels are fixed beforehand, so
        each of those has a row.
        """
        read = _needed(rows, measures, [], by)
        kind = read.schema[by]
        fixed = kind.categories.to_list() if isinstance(kind, pl.Enum) else []
        groups: dict[str, list[pl.DataFrame]] = {level: [] for level in fixed}
        for (level,), own in read.partition_by(by, as_dict=True).items():
            label = "unknown" if level is None else str(level)
            groups.setdefault(label if fixed or self.shows(own) else OTHERS, []).append(own)
        order = list(groups) if fixed else sorted(groups, key=lambda label: (label == OTHERS, label))
        return self._table(by, ((label, pl.concat([read.clear(), *groups[label]])) for label in order), measures)

    def _coarsened(self, row: dict[str, Any], name: str, rule: Rule) -> float | None:
        """Apply a rule to one value of a table's row."""
        value, rules = row[name], self._rules
        if value is None or not math.isfinite(value):
            return None
        labels = [text for text in row.values() if isinstance(text, str)]
        match rule:
            case Nearest(size, towards):
                return to_step(value, size, towards)
            case Digits(digits):
                return to_digits(value, digits)
            case PerPerson(people, towards):
                return to_step(value, rules.step_for(row[people]), towards) if row[people] >= rules.smallest else None
            case ShareOf(people):
                part, whole = rules.tally(round(value * row[people]), *labels), rules.tally(row[people])
                return to_digits(min(part / whole, 1), 3) if part and whole else None
            case Tally():
                return rules.tally(value, *labels)
            case Setting():
                return value  # type: ignore[no-any-return]

    def estimates(self, table: pl.DataFrame, **rules: Rule) -> Protected:
        """Release a table by a rule for each column that is not text. A column without one is refused."""
        sizes = {rule.people for rule in rules.values() if isinstance(rule, PerPerson | ShareOf)}
        exact = table.drop(sizes).fill_nan(None)
        labels_only(exact.drop(list(rules)))
        if self._open:
            return Protected(exact, exact)
        rows = table.rows(named=True)
        public = (
            pl.Series(name, [self._coarsened(row, name, rule) for row in rows], exact.schema[name])
            for name, rule in rules.items()
        )
        return Protected(exact.with_columns(public), exact)
