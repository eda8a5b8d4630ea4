"""The forest beside imbalanced-learn, ranger and shap at the study's size, each on all cores that it can use.

Peers grow fewer trees, and the part of their time that grows with trees is scaled up. Give the path of an `Rscript`
that has ranger in FIREARMSTATS_RSCRIPT.

python -m benchmarks.forest_speed
"""

import os
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import firearmstats as fs
from benchmarks.reference import REFERENCE_DATA
from benchmarks.timing import row, seconds, table
from firearmstats.forest.trees import LEFT, MISSING, MISSING_RIGHT, PREDICTOR, THRESHOLD, YES

TREES = 1001
_RANGER = """
library(ranger); a <- commandArgs(TRUE); y <- factor(readBin(a[2], "integer", 5e6, size = 1))
x <- matrix(readBin(a[1], "double", 5e6 * 41, size = 4), ncol = 41, dimnames = list(NULL, paste0("x", 1:41)))
test <- x[-(1:3.5e6), ]; x <- x[1:3.5e6, ]; y <- y[1:3.5e6]; share <- mean(y == 1)
for (trees in c(10, 60)) cat(system.time(predict(ranger(x = x, y = y, num.trees = trees, mtry = 10, oob.error = FALSE,
  sample.fraction = c(share, share), verbose = FALSE, num.threads = 0), test, verbose = FALSE, num.threads = 0))[3], "")
"""


def peer(trees, **more):
    from imblearn.ensemble import BalancedRandomForestClassifier

    return BalancedRandomForestClassifier(
        trees, sampling_strategy="all", replacement=True, bootstrap=False, random_state=0, n_jobs=-1, **more
    )


def records(size, rate, seed=0):
    """Twelve small codes and 29 numbers, of which six matter. The AUC is near the study's."""
    rng, x = np.random.default_rng(seed), np.empty((size, 41), np.float32)
    for column in range(41):
        x[:, column] = rng.integers(2 + column, size=size) if column < 12 else rng.standard_normal(size, np.float32)
    odds = np.exp(
        0.9 * x[:, 0] + 0.6 * x[:, 12] - 0.5 * x[:, 13] + 0.4 * np.abs(x[:, 14]) + 0.8 * (x[:, 3] == 1) * (x[:, 15] > 0)
    )
    return x, rng.random(size) < rate * odds / odds.mean()


def as_shap_tree(forest, tree):
    """One tree in the `shap` package's own layout."""
    span = slice(forest.starts[tree], forest.starts[tree + 1])
    nodes, shares, size = forest.nodes[span], forest.left_shares[span], span.stop - span.start
    children = np.where(nodes[:, LEFT:] < 0, size - 1 + (nodes[:, LEFT:] < 0).cumsum().reshape(-1, 2), nodes[:, LEFT:])
    weights, values = np.ones(2 * size + 1), np.zeros(2 * size + 1)
    values[children[nodes[:, LEFT:] == YES]] = 1 / len(forest.roots)
    for node, share in enumerate(shares):
        weights[children[node]] = weights[node] * share, weights[node] * (1 - share)
    splits = {
        "children_left": children[:, 0],
        "children_right": children[:, 1],
        "children_default": children[np.arange(size), nodes[:, MISSING_RIGHT]],
        "features": nodes[:, PREDICTOR],
        "thresholds": nodes[:, THRESHOLD] + 0.5,
    }
    return {name: np.pad(own, (0, size + 1), constant_values=-1) for name, own in splits.items()} | {
        "values": values[:, None],
        "node_sample_weight": weights,
    }


def shap_reference(forest, codes):
    import shap

    total = 0
    for tree in range(len(forest.roots)):
        ranked = np.column_stack(
            [
                own if slot < 0 else forest.ranks[tree, slot][own]
                for own, slot in zip(codes.T, forest.slots, strict=True)
            ]
        )
        explainer = shap.TreeExplainer({"trees": [as_shap_tree(forest, tree)]})
        total += explainer.shap_values(np.where(ranked == MISSING, np.nan, ranked), check_additivity=False)
    return total


def real_aucs(trees=201):
    """Ours and imbalanced-learn's, by five-fold cross-validation. The peer gets categories as numbers."""
    scans = pl.read_csv(REFERENCE_DATA / "risk" / "rare_mammography.csv", has_header=False)
    crashes = pl.read_parquet(REFERENCE_DATA / "risk" / "rare_crashes.parquet")
    rarest = crashes["INJURY_SEVERITY"].value_counts().filter(pl.col("count") > 100).sort("count")[0, 0]
    for name, rows, rare in (("mammography", scans, "'1'"), ("crashes", crashes, rarest)):
        x, y, folds = rows[:, :-1], (rows[:, -1] == rare).to_numpy(), StratifiedKFold(5, shuffle=True, random_state=0)
        pairs = (
            (fs.BalancedForestClassifier(trees, random_state=0), x),
            (peer(trees), x.with_columns(pl.col(pl.String).rank("dense")).to_numpy()),
        )
        yield (
            name,
            *(
                roc_auc_score(y, cross_val_predict(model, own, y, cv=folds, method="predict_proba")[:, 1])
                for model, own in pairs
            ),
        )


def scaled(few, many):
    return few + (many - few) * (TREES - 10) / 50


def main():
    import shap

    table("Task", "Ours: seconds, GB or AUC", "Peer")
    x, y = records(10_000, 0.02)
    ours = fs.BalancedForestClassifier(TREES, max_features=10, random_state=0)
    mine, theirs = (
        seconds(lambda model=model: model.fit(x, y).predict_proba(x)) for model in (ours, peer(TREES, max_features=10))
    )
    row("Fit and score 10,000 rows", mine, f"imbalanced-learn {theirs:.1f} s: {theirs / mine:.0f} times")
    x, y = records(5_000_000, 0.00066)
    train, test = slice(3_500_000), slice(3_500_000, None)

    def whole(model):
        return seconds(lambda: model.fit(x[train], y[train]).predict_proba(x[test]), 1)

    mine = whole(ours)
    row("Importance, 1.5M rows", seconds(lambda: ours.importance(x[test], y[test]), 1), "")
    explained = seconds(lambda: ours.shap_values(x[test][:4096]), 2)
    row("Peak memory with the data, GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, "")
    few, model = whole(peer(10, max_features=10)), peer(60, max_features=10)
    theirs = scaled(few, whole(model))
    row("Fit 3.5M rows and score 1.5M", mine, f"imbalanced-learn {theirs:.0f} s: {theirs / mine:.0f} times")
    if program := os.environ.get("FIREARMSTATS_RSCRIPT"):
        with tempfile.TemporaryDirectory() as name:
            x.T.tofile(Path(name, "x")), y.tofile(Path(name, "y")), Path(name, "run.R").write_text(_RANGER)
            printed = subprocess.run([program, "run.R", "x", "y"], cwd=name, capture_output=True, check=True).stdout
        theirs = scaled(*map(float, printed.split()))
        row("The same", mine, f"ranger {theirs:.0f} s: {theirs / mine:.0f} times")
    explainer = shap.TreeExplainer({"trees": [as_shap_tree(ours.forest_, tree) for tree in range(50)]})
    codes = ours.binning_.codes(x[test][:256]).astype(float)
    theirs = seconds(lambda: explainer.shap_values(codes, check_additivity=False), 1) * TREES / 50 * 16
    row("SHAP, 4,096 rows", explained, f"shap {theirs:.0f} s: {theirs / explained:.0f} times")
    for name, mine, theirs in real_aucs():
        row(f"AUC, {name}", f"{mine:.3f}", f"imbalanced-learn {theirs:.3f}")


if __name__ == "__main__":
    main()
