import json

import pytest

import firearmstats as fs

EVENT = "2012-12-14T14:40Z"


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """A simulated archive's folder, with its posts also in posts.parquet."""
    folder = tmp_path_factory.mktemp("archive")
    fs.simulate_posts(folder, 30_000, labels=1500, days=20, seed=1)
    fs.ingest_posts(folder / "posts", folder / "posts.parquet")
    return folder


@pytest.fixture(scope="session")
def truth(archive):
    return json.loads((archive / "truth.json").read_text())


@pytest.fixture(scope="session")
def analysis(archive):
    return fs.analyse_stance(
        archive / "posts.parquet",
        archive / "labels.csv",
        audit=archive / "audit.csv",
        event=EVENT,
        classifiers=["default", "naive-bayes"],
        time_zone="America/New_York",
    )
