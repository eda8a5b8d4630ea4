"""`encoder` and `large`. A small model takes the place of the large one, which only the benchmark runs."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from huggingface_hub.errors import HfHubHTTPError
from safetensors.numpy import load_file

import firearmstats as fs
from firearmstats.stance.classify import cross_validation, distillation
from firearmstats.stance.classify.encoders import embedding, networks
from firearmstats.stance.classify.encoders.embedding import Encoder, embed, encoders_for
from firearmstats.stance.classify.labels import Examples
from firearmstats.stance.classify.model import Trained

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
TAUGHT = {"pets": ["a dog barks", "my cat purrs"], "money": ["the stock market fell", "bank loans cost more"]}
UNTAUGHT = {"pets": ["puppy", "kitten", "hamster"], "money": ["investors", "dividends", "inflation"]}


def table_of(phrases, copies):
    rows = [(f"{text} {copy}", label) for copy in range(copies) for label, own in phrases.items() for text in own]
    return pl.DataFrame(rows, ["text", "label"], orient="row")


@pytest.fixture(scope="module")
def posts():
    """No labelled post has a word of these, so only what the encoders know can classify them."""
    return table_of(UNTAUGHT, 40).with_columns(
        id=pl.int_range(pl.len()).cast(pl.String), time=pl.lit("2024-01-01T12:00Z")
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.model"
    fs.train_classifiers(table_of(TAUGHT, 8), path, classifiers=["large", "default"], encoder=SMALL)
    return path


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(distillation, "MOST_READ", {"cpu": 200, "gpu": 200})
    monkeypatch.setattr(distillation, "SAMPLE", 100)


def test_the_numpy_bert_equals_transformers():
    import torch
    from transformers import AutoModel

    name = embedding.DEFAULT_ENCODER
    ids = np.random.default_rng(0).integers(1000, 20_000, (3, 17))
    with torch.inference_mode():
        expected = AutoModel.from_pretrained(name)(torch.from_numpy(ids))[0].numpy()
    weights = load_file(networks._file(name, "model.safetensors"))
    ours = networks.Bert(json.loads(networks._file(name, "config.json").read_bytes()), weights)(ids)
    assert ours == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("encoder", [Encoder(embedding.DEFAULT_ENCODER), Encoder(SMALL, hypothesis="It is so.")])
def test_a_vector_depends_on_its_own_text_alone(encoder):
    texts = pl.Series(["two words", None, "long " * 500, "other words", "two words", "😀 https://a.example"])
    alone = np.vstack([embed(encoder, texts[at : at + 1]) for at in range(len(texts))])
    assert (embed(encoder, texts) * alone).sum(axis=1) == pytest.approx(1, abs=0.001)


def test_the_hypothesis_names_the_subject():
    texts = pl.Series(["the Tariffs #tag", "the tariffs hurt #tag", "the steel #tag"])
    hypotheses = [
        encoders_for("large", None, own, classes)[0].hypothesis
        for own, classes in [(texts, ["pro-gun", "anti-gun"]), (texts, ["favor", "against"]), (pl.Series([""]), [])]
    ]
    assert hypotheses == [f"The author supports {subject}." for subject in ("gun control", "tariffs", "this")]


def test_a_stored_large_model_reads_a_small_table_itself(model, posts, tmp_path):
    result = fs.classify_posts(posts.head(24), model, tmp_path / "out.csv")
    done = pl.read_csv(tmp_path / "out.csv")
    assert done["stance"].equals(done["label"])
    assert not result.checks


def test_a_big_archive_is_classified_by_a_taught_model(model, posts, tmp_path, command, monkeypatch):
    read = []
    monkeypatch.setattr(distillation, "embed", lambda encoder, texts: read.append(len(texts)) or embed(encoder, texts))
    monkeypatch.setattr("firearmstats.stance.classify.model.embed", None)
    fs.ingest_posts(posts, tmp_path / "posts.parquet")
    arguments = [tmp_path / "posts.parquet", "--model", model, "--teach-from", 100, "--out", tmp_path / "out.csv"]
    printed = command("stance", "classify", *arguments, "--json")[1]
    done = pl.read_csv(tmp_path / "out.csv")
    assert read == [100, 100]
    assert "agree on 10 of 10 texts" in printed["checks"][-1]["message"]
    assert (done["stance"] == posts["label"]).mean() == 1
    assert (done["stance_default"] == posts["label"]).mean() < 0.85


def test_a_stored_teachers_errors_are_not_taken_for_its_students(model, posts, small_limits):
    result = fs.analyse_stance(posts.drop("label"), model=model)
    checks = {check.name: check.message for check in result.checks}
    assert "taught model" in checks
    assert "not corrected at all" in checks["audit"]
    assert set(result.tables["confusion"]["classifier"]) == {"default"}


def test_with_labels_it_is_the_student_that_is_cross_validated(small_limits):
    """Each label has words of its own, and the archive has none of them, so only the teacher can know them."""
    animals = ["dog", "cat", "horse", "rabbit", "goat", "sheep", "mouse", "pig", "cow", "duck", "frog", "wolf"]
    finance = ["stock", "loan", "debt", "tax", "bank", "cash", "wage", "bond", "fund", "price", "profit", "rent"]
    examples = Examples.of(pl.Series(animals + finance), np.repeat([0, 1], 12), None, ["pets", "money"])
    archive = pl.LazyFrame({"text": [str(number) for number in range(300)]})
    _, direct, _ = cross_validation.train(examples, ["large"], SMALL, 0, 1)
    trained, taught, notes = cross_validation.train(examples, ["large"], SMALL, 0, 1, archive)
    assert (direct["large"] == examples.truth).mean() > 0.9
    assert (taught["large"] == examples.truth).mean() < 0.8
    assert [note.name for note in notes] == ["taught model"]
    assert not trained.scorers["large"].encoders


def test_a_missing_extra_or_a_wrong_model_is_named(model, tmp_path, monkeypatch):
    labels = table_of(TAUGHT, 8)
    with pytest.raises(fs.InputError, match="either"):
        fs.train_classifiers(labels, tmp_path / "no", classifiers=["encoder", "large"], encoder=SMALL)
    with pytest.raises(fs.InputError, match=r"has no config\.json"):
        fs.StanceClassifier("large", encoder=str(tmp_path)).fit(labels["text"], labels["label"])
    (tmp_path / "model.onnx").write_text("cut")
    with pytest.raises(fs.InputError, match="damaged"):
        fs.StanceClassifier(encoder=str(tmp_path)).fit(labels["text"], labels["label"])
    with pytest.raises(fs.InputError, match="not the one"):
        Trained.load(model).scorers["large"].meaning_scores(np.zeros((1, 5)))
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(fs.InputError, match=r'pip install "\.\[large\]"'):
        fs.StanceClassifier("large", encoder="unloaded").fit(labels["text"], labels["label"])


@pytest.mark.parametrize("status", [404, 500])
def test_a_mirrors_bare_404_means_that_a_file_is_absent(status, monkeypatch):
    def refuse(name, file):
        error = HfHubHTTPError.__new__(HfHubHTTPError)
        error.response = SimpleNamespace(status_code=status)
        raise error

    monkeypatch.setattr("huggingface_hub.file_exists", refuse)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file: file)
    if status == 404:
        assert networks._file("some/model", "model.onnx", "model.safetensors").name == "model.safetensors"
    else:
        with pytest.raises(fs.InputError, match="Cannot get"):
            networks._file("some/model", "model.onnx", "model.safetensors")
