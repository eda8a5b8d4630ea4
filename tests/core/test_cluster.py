"""A real scheduler and two worker processes, on loopback."""

import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import firearmstats as fs
from firearmstats.statespace import global_search, profile, ricker


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    fs.simulate_posts(folder, 30_000, labels=400, days=10)
    return folder


def tasks_done(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def both_ways(client, work, folder):
    before, local = tasks_done(client), work()
    with fs.cluster(client, folder):
        remote = work()
    assert tasks_done(client) > before + 1
    return local, remote


def test_counts_give_the_same_results(client, tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"year": [*range(2000, 2016)] * 2, "state": ["TX"] * 16 + ["OH"] * 16, "count": rng.poisson(9, 32)}
    )
    whole, groups = fs.read_incidents(table[:16]).count(), fs.read_incidents(table).count(by="state")
    for work in (
        lambda: fs.find_changes(groups),
        lambda: fs.forecast_counts(whole, origins=2),
        lambda: fs.forecast_counts(groups, origins=1),
    ):
        local, remote = both_ways(client, work, tmp_path)
        assert local.to_json() == remote.to_json()


@pytest.mark.parametrize(
    "arguments",
    [
        ["rates", "--by", "state", "--since", "2022"],
        ["rates", "--smooth", "--by", "intent", "--since", "2024"],
        ["excess", "deaths.csv", "--by", "state", "--where", "state=Ohio,Utah", "--from", "2020"],
        ["policy", "deaths.csv", "--laws", "laws.csv", "--placebos", "100"],
    ],
    ids=" ".join,
)
def test_groups_and_placebos_give_the_same_results(client, command, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deaths = fs.read_incidents(source="state-deaths").count(by="state", where={"intent": "suicide"}).table
    deaths.select("state", "population", year="period", deaths="count").write_csv("deaths.csv")
    Path("laws.csv").write_text("state,year\nOhio,2010\nUtah,2012\nIowa,2013\n")
    before, local = tasks_done(client), command(*arguments, "--json", "--workers", "1")
    remote = command(*arguments, "--json", "--scheduler", client.scheduler.address)
    assert local[0] == 0
    assert local[:2] == remote[:2]
    assert tasks_done(client) > before + 1


def test_searches_and_profiles_give_the_same_results(client, tmp_path):
    y, small = np.random.default_rng(0).poisson(20, 20), {"particles": 100, "iterations": 5, "seed": 1}
    for work in (
        lambda: global_search(ricker, y, starts=3, **small),
        lambda: profile(ricker, y, "phi", np.linspace(10, 50, 8), starts=1, **small),
    ):
        local, remote = both_ways(client, work, tmp_path)
        assert repr(local) == repr(remote)


def test_stance_gives_the_same_results(client, archive, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments in (
        ["evaluate", archive / "labels.csv", "--classifiers", "svm,tree", "--no-grid"],
        ["run", archive / "posts", "--labels", archive / "labels.csv"],
    ):
        before = tasks_done(client)
        assert (
            command("stance", *arguments, "--json")[:2]
            == command("stance", *arguments, "--json", "--scheduler", client.scheduler.address)[:2]
        )
        assert tasks_done(client) > before + 1


def test_a_worker_killed_midway_loses_and_repeats_no_post(client, archive, tmp_path):
    class Killer(WorkerPlugin):
        """Kills the first worker to finish a task, after it wrote its files and before it reported."""

        def transition(self, key, start, finish, **_):
            if start == "executing" and not Path(tmp_path, "killed").exists():
                Path(tmp_path, "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Killer(), name="killer")
    local, remote = both_ways(
        client,
        lambda: (
            fs.ingest_posts(archive / "posts", tmp_path / "posts.parquet").to_json(),
            pl.read_parquet(tmp_path / "posts.parquet").drop("author"),
        ),
        tmp_path,
    )
    client.unregister_worker_plugin("killer")
    assert (tmp_path / "killed").exists()
    assert local[0] == remote[0]
    assert local[1].equals(remote[1]) and remote[1].height == 30_000
