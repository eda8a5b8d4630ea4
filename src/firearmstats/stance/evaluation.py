"""`evaluate_classifiers`: the study's comparison, with folds that nothing leaks across."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from firearmstats.core.arrays import TAILS, Floats, Integers
from firearmstats.core.errors import require_within
from firearmstats.core.parallel import workroom
from firearmstats.core.result import Chart, Check, LazyCharts, Result, provenance, rows_table
from firearmstats.core.seeds import stream
from firearmstats.core.wording import plural
from firearmstats.stance.collecting import SIMULATED_PREFIX, Sources, collect
from firearmstats.stance.features import Grams
from firearmstats.stance.labels import Examples, Labels, examples_of, read_labels
from firearmstats.stance.learners import LEARNERS, OWN_FEATURES
from firearmstats.stance.rules import Rules
from firearmstats.stance.training import chosen_classifiers, confusion, cross_validate, pose, require_groups
from firearmstats.tables.reading import TableLike

_GRAMS = {"unigrams": Grams(1, 1, False), "bigrams": Grams(2, 2, False), "trigrams": Grams(3, 3, False)}
_METHODS = (
    "Each classifier was cross-validated, with copies of a text counted once, and posts that share a text or an "
    "author kept in one fold. Hashtags and mentions are features in every setting. The default and the encoder "
    "always use their own features, so their bigram and trigram rows repeat the unigram one. Macro-F1 is the mean of "
    "each class's F1, and its interval resamples those groups of posts. The baseline always guesses the "
    "commonest label."
)
CAPTIONS = {
    "classifiers": "Cross-validated on all labelled posts",
    "settings": "Every training size and kind of feature",
    "confusion": "What each label was taken for",
    "labels": "What became of each labelled row",
}


def _macro_f1(counts: Floats) -> Floats:
    hits, present = np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=-1) + counts.sum(axis=-2)
    return np.asarray((2 * hits / np.maximum(present, 1)).sum(axis=-1) / np.maximum((present > 0).sum(axis=-1), 1))


def performance(examples: Examples, predicted: Integers, seed: int) -> dict[str, Any]:
    size, rng = len(examples.classes), stream(seed, "bootstrap")
    cells = (examples.truth * size + predicted, examples.groups)
    by_group = sparse.csr_array((np.ones(len(predicted)), cells), (size**2, examples.groups.max() + 1))
    resampled = np.array([by_group @ rng.poisson(1, by_group.shape[1]) for _ in range(400)]).reshape(-1, size, size)
    counts, (lower, upper) = confusion(examples.truth, predicted, size), np.quantile(_macro_f1(resampled), TAILS)
    return {
        "accuracy": np.trace(counts) / len(predicted),
        "macro_f1": float(_macro_f1(counts)),
        "lower": lower,
        "upper": upper,
        "majority_accuracy": counts.sum(axis=1).max() / len(predicted),
    }


def confusion_table(confusions: Mapping[str, Floats], classes: list[str]) -> pl.DataFrame:
    cells = [
        (name, classes[label], classes[taken], int(count))
        for name, counts in confusions.items()
        for (label, taken), count in np.ndenumerate(counts)
    ]
    return pl.DataFrame(cells, ["classifier", "label", "predicted", "posts"], orient="row")


def validation_tables(examples: Examples, predictions: Mapping[str, Integers], seed: int) -> dict[str, pl.DataFrame]:
    rows = [{"classifier": name, **performance(examples, predicted, seed)} for name, predicted in predictions.items()]
    counts = {name: confusion(examples.truth, own, len(examples.classes)) for name, own in predictions.items()}
    return {"classifiers": pl.DataFrame(rows), "confusion": confusion_table(counts, examples.classes)}


def performance_sentence(row: Mapping[str, Any], simulated: bool) -> str:
    return (
        f"In cross-validation the {row['classifier']} classifier was right for {row['accuracy']:.0%} of labelled "
        f"posts, against {row['majority_accuracy']:.0%} for always guessing the commonest label. Its macro-F1 was "
        f"{row['macro_f1']:.2f} (95% interval {row['lower']:.2f} to {row['upper']:.2f})."
    ) + " These posts are simulated, so this says nothing of accuracy on real ones." * simulated


def labelled_examples(
    source: TableLike, posts: Sources | None, workers: int | None
) -> tuple[Labels, Examples, list[Check], bool]:
    """The labels as examples, a check that authors are known, and whether they are simulated."""
    labels = read_labels(source, need_text=posts is None)
    with workroom() as room:
        examples = examples_of(labels, None if posts is None else collect(posts, room, Rules(), workers).scan())
    known = posts is not None or labels.rows["author"].count() > 0
    message = "Authors are unknown, so one person's posts may fall in several folds. Give --posts, or an author column."
    checks = [] if known else [Check("authors", None, message)]
    return labels, examples, checks, bool(labels.rows["id"].str.starts_with(SIMULATED_PREFIX).any())


def evaluate_classifiers(
    labels: TableLike,
    *,
    classifiers: Sequence[str] | None = None,
    encoder: str | None = None,
    posts: Sources | None = None,
    folds: int = 10,
    grid: bool = True,
    seed: int = 0,
    workers: int | None = None,
) -> Result:
    """Cross-validate classifiers on labelled posts.

    Args:
        labels: a table of `text` and `label`, and perhaps `id` and `author`.
        classifiers: by default, the default and the study's eight.
        encoder: also try this sentence encoder.
        posts: the archive, in which authors are looked up by id.
        folds: of the cross-validation.
        grid: also try fifths of the labels, bigrams and trigrams.
    """
    require_within("folds", folds, 2, 50)
    names = chosen_classifiers(
        classifiers or [name for name in LEARNERS if name != "encoder" or encoder], encoder, False
    )
    read, examples, checks, simulated = labelled_examples(labels, posts, workers)
    require_groups(examples, folds)
    order, total = stream(seed, "sizes").permutation(len(examples.truth)), len(examples.truth)
    parts = {
        size: examples.take(np.sort(order[:size]))
        for size in (total * fifths // 5 for fifths in range(1 if grid else 5, 6))
    }
    parts = {size: part for size, part in parts.items() if size and part.groups.max() + 1 >= folds}
    settings = [(size, "unigrams") for size in parts] + [(total, kind) for kind in list(_GRAMS)[1:] if grid]
    cases = {
        (name, size, kind): (name, size, "unigrams" if name in OWN_FEATURES else kind)
        for size, kind in settings
        for name in names
    }
    distinct = list(dict.fromkeys(cases.values()))
    trials = [pose(name, parts[size], folds, seed, _GRAMS[kind], encoder) for name, size, kind in distinct]
    done = dict(zip(distinct, cross_validate(trials, False, workers, "Cross-validating"), strict=True))
    rows = [
        {"classifier": name, "features": kind, "posts": size, **performance(parts[size], done[case].predicted, seed)}
        for (name, size, kind), case in cases.items()
    ]
    tables = validation_tables(examples, {name: done[name, total, "unigrams"].predicted for name in names}, seed)
    tables["classifiers"] = tables["classifiers"].sort("macro_f1", descending=True, maintain_order=True)
    tables |= {"settings": pl.DataFrame(rows), "labels": rows_table(total, read.outcomes)}
    best = tables["classifiers"].row(0, named=True)
    close = tables["classifiers"].filter(pl.col("upper") >= best["macro_f1"]).height - 1
    rivals = f"It leads {plural(len(names), 'classifier')}, and {close} of the others cannot be told from it."

    def draw() -> Mapping[str, Chart]:
        from firearmstats.stance.charts import evaluation_charts

        return evaluation_charts(tables, simulated)

    return Result(
        title="Which classifier reads these posts best?",
        summary="\n".join([performance_sentence(best, simulated), *[rivals] * (len(names) > 1)]),
        tables=tables,
        checks=tuple(checks),
        provenance=provenance(
            "stance evaluate", {"folds": folds, "grid": grid, "encoder": encoder}, [read.origin], seed
        ),
        charts=LazyCharts(draw),
        captions=CAPTIONS,
        printed=("classifiers", "labels"),
        methods=_METHODS,
        credit=f"Labels: {read.origin.name}.",
        simulated=simulated,
    )
