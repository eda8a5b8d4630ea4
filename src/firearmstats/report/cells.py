"""Tables as text for people, in the terminal and on a page."""

import math
from dataclasses import dataclass

import polars as pl

from firearmstats.core.wording import number, printable

_JOINED = {
    ("ratio", "ratio_lower", "ratio_upper"): "{} ({}\u00a0to\u00a0{})",
    ("rate_after", "after_lower", "after_upper"): "{} ({}\u00a0to\u00a0{})",
    ("annual_percent_change", "annual_lower", "annual_upper"): "{} ({}\u00a0to\u00a0{})",
    ("baseline", "baseline_lower", "baseline_upper"): "{} ({}\u00a0to\u00a0{})",
    ("peak", "peak_lower", "peak_upper"): "{} ({}\u00a0to\u00a0{})",
    ("lower_50", "upper_50"): "{}\u00a0to\u00a0{}",
    ("step_period", "step_period_probability"): "{} ({})",
}
"""Columns that are shown in one cell."""
_HEADINGS = {"lower_50": "50% interval", "crps": "CRPS", "aic": "AIC", "aicc": "AICc", "se": "SE"}
_HEADINGS |= {name: name.upper() for name in ("auc", "ppv", "npv", "f1")} | {"auc_pr": "AUC-PR"}
_HEADINGS |= {"macro_f1": "macro-F1", "aic_rank": "AIC rank", "aicc_rank": "AICc rank"}


@dataclass(frozen=True)
class Cells:
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    omitted: int


def _text(column: str, value: object, exact: bool = False) -> str:
    if value is None:
        return "unknown" if column in ("incidents", "killed", "injured", "victims", "count") else ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float) and math.isfinite(value):
        if column in ("coverage", "weight", "accuracy", "majority_accuracy"):
            return f"{value:.0%}"
        if "probability" in column:
            return ">99.9%" if value > 0.999 else "<0.1%" if value < 0.001 else f"{value:.1%}"
        if column.startswith("annual") and abs(value) < 1000:
            return f"{value:+.1f}"
        if column in ("npv", "specificity"):
            return f"{value:.4f}"
        if exact:
            return f"{value:.3f}"
        if column in ("log_likelihood", "aic", "aicc", "se"):
            return f"{value:,.2f}"
        return f"{value:.2e}" if abs(value) >= 1e13 else f"{value:,.0f}" if abs(value) >= 1000 else number(value)
    return printable(str(value))


def to_cells(table: pl.DataFrame, limit: int) -> Cells:
    """Columns with nothing in them are left out, and rows past `limit`."""
    shown = table.head(limit)
    filled = [column.name for column in table if column.count() and (column.dtype != pl.Boolean or column.any())]
    texts = {name: [_text(name, value, "hdi_lower" in filled) for value in shown[name]] for name in filled}
    for (name, *others), form in _JOINED.items():
        if {name, *others} <= texts.keys():
            texts[name] = list(map(form.format, texts[name], *map(texts.pop, others)))
    return Cells(
        [_HEADINGS.get(name) or printable(name).replace("_", " ") for name in texts],
        [table[name].dtype.is_numeric() for name in texts],
        [list(row) for row in zip(*texts.values(), strict=True)],
        table.height - shown.height,
    )
