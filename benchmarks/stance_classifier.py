"""The default classifier beside scikit-learn's tf-idf baseline: accuracy on real posts, and posts per CPU second.

python -m benchmarks.stance_classifier
"""

import time

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline, make_union

import firearmstats as fs
from benchmarks.reference import REFERENCE_DATA
from benchmarks.timing import row, seconds, table


def baseline():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LogisticRegression(C=2, class_weight="balanced", max_iter=1000))


def tweeteval(make):
    """The mean F1 of `favor` and `against` over the pooled test rows, with one model a target; and the last model."""
    truth, predicted = [], []
    for posts in pl.read_csv(REFERENCE_DATA / "stance" / "tweeteval.csv").partition_by("target"):
        train, test = posts.filter(split="train"), posts.filter(split="test")
        model = make().fit(train["text"].to_list(), train["label"].to_list())
        truth.extend(test["label"])
        predicted.extend(model.predict(test["text"].to_list()))
    return f1_score(truth, predicted, labels=["favor", "against"], average="macro"), model


def main():
    texts = pl.read_csv(REFERENCE_DATA / "stance" / "tweeteval.csv")["text"].to_list()
    table("Classifier", "Score", "Posts per CPU second")
    for name, make, size in [
        ("scikit-learn tf-idf", baseline, 20_000),
        ("`default`", fs.StanceClassifier, 200_000),
        ("`encoder`", lambda: fs.StanceClassifier("encoder"), 1000),
    ]:
        score, model = tweeteval(make)
        many = [f"{text} {number}" for number, text in enumerate(np.resize(texts, size).tolist())]
        took = seconds(lambda model=model, many=many: model.predict(many), 3, time.process_time)
        row(name, f"{score:.3f}", f"{size / took:,.0f}")
    guns = fs.evaluate_classifiers(
        REFERENCE_DATA / "stance" / "argkp_guns.csv", encoder="Xenova/all-MiniLM-L6-v2", grid=False
    )
    table("Classifier", "Accuracy", "Macro-F1")
    for name, accuracy, f1, lower, upper, _ in guns.tables["classifiers"].rows():
        row(f"`{name}`", f"{accuracy:.3f}", f"{f1:.3f} ({lower:.3f} to {upper:.3f})")
    print(f"\n{guns.summary}")


if __name__ == "__main__":
    main()
