"""`stance collect` against a local stand-in. No test may leave out `server` for a new collection."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import timedelta
from itertools import count
from pathlib import Path

import polars as pl
import pytest

import firearmstats as fs
from firearmstats.stance.collect import collector, commands, jetstream, store
from firearmstats.stance.ingest.posts_file import stored_gaps
from tests.stance.jetstream import START, StandIn


@pytest.fixture(autouse=True)
def small_and_local(monkeypatch):
    monkeypatch.delattr(commands, "DEFAULT_SERVER")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(store, "POSTS_PER_FILE", 4)
    monkeypatch.setattr(collector, "_BATCH_SECONDS", 0.02)
    monkeypatch.setattr(jetstream, "_TICK_SECONDS", 0.02)


@pytest.fixture
def server():
    stand_in = StandIn()
    yield stand_in
    stand_in.server.shutdown()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "posts"


def saved(out):
    lines = [line for path in sorted(out.glob("posts-*")) for line in path.read_bytes().splitlines()]
    return [json.loads(line)["payload"]["rkey"] for line in lines]


def on_disk(out):
    return b"".join(path.read_bytes() for path in out.iterdir())


def collect(server, out, limit, /, **options):
    """The limit ends each run. The minutes only keep a broken one from hanging."""
    options = {"keywords": ["gun"], "server": server.address, "minutes": 1} | options
    return fs.collect_posts(out, limit=limit, **options)


def failed(result):
    return [check.name for check in result.checks if check.passed is False]


def test_matching_posts_are_saved_and_ingested(server, out, command):
    texts = ["Gun\ncontrol \u2028 é", "begun", "#NRA", "#nrandom", "a gun", "the gun"]
    for number, text in enumerate(texts):
        server.post("a", number, text, langs=["de" if number == 4 else "en-US"])
    rules = ["--keyword", "gun", "--hashtag", "nra", "--language", "en", "--limit", 3, "--minutes", 1]
    status, printed, _ = command("stance", "collect", "--out", out, "--server", server.address, *rules, "--json")
    assert status == 0
    assert {row["outcome"]: row["count"] for row in printed["tables"]["rows"]} == {
        "saved": 3,
        "no keyword, hashtag or mention": 2,
        "another language": 1,
    }
    assert fs.ingest_posts(out, out.parent / "posts.parquet").tables["rows"].rows() == [("kept", 3)]
    assert pl.read_parquet(out.parent / "posts.parquet").select("id", "time", "text").rows() == [
        (f"at://did:plc:a/app.bsky.feed.post/{at}", START + timedelta(seconds=at + 1), texts[at]) for at in (0, 2, 5)
    ]


def test_drops_stalls_and_restarts_lose_and_repeat_nothing(server, out):
    for number in range(60):
        server.post(number % 7, number)
    server.faults = [("drop", 9), ("stall", 8), ("busy", 0), ("error", 5), ("drop", 0), ("stall", 0), ("drop", 3)]
    assert not failed(collect(server, out, 40, stall_seconds=0.5))
    assert not server.faults
    assert not failed(fs.collect_posts(out, limit=20, minutes=1))
    assert saved(out) == [str(number) for number in range(60)]
    assert server.cursors[-1] == 40


def test_deletions_leave_nothing_on_the_disk(server, out):
    for number, did in enumerate("abcabcabcd"):
        server.post(did, number, f"gun secret-{number}")
    collect(server, out, 10)
    server.commit("a", 0, "delete")
    server.commit("d", 3, "delete")
    server.account("b", "deactivated")
    server.account("b", "deleted")
    server.post("c", 2, "gun reworded", "update")
    server.post("c", 5, "flowers", "update")
    server.post("e", "old", "gun", "update")
    server.post("e", "last")
    result = collect(server, out, 1)
    assert saved(out) == ["2", "3", "6", "8", "9", "last"]
    assert [number for number in range(10) if f"secret-{number}".encode() in on_disk(out)] == [3, 6, 8, 9]
    assert dict(result.tables["rows"].rows())["erased: account deleted"] == 3
    assert fs.ingest_posts(out, out.parent / "posts.parquet").tables["rows"].rows() == [("kept", 6)]


def test_an_inactive_accounts_posts_are_withheld_until_it_returns(server, out):
    server.post("a", 0)
    server.post("b", 1)
    server.account("a", "deactivated")
    server.account("b", "throttled")
    server.post("c", 2)
    assert "withholds 1 more" in collect(server, out, 3).summary
    assert fs.ingest_posts(out, out.parent / "posts.parquet").tables["rows"].rows() == [("kept", 2)]
    server.account("a")
    server.post("c", 3)
    collect(server, out, 1)
    assert sorted(saved(out)) == ["0", "1", "2", "3"]


def test_a_resync_neither_redates_posts_nor_keeps_deleted_ones(server, out):
    server.post("a", "kept")
    server.post("a", "gone")
    server.add("sync", "a", sync={})
    server.post("a", "kept")
    server.post("a", "ancient", createdAt="2024-01-01T00:00:00Z")
    server.post("a", "new")
    collect(server, out, 3)
    assert saved(out) == ["kept", "new"]
    first = json.loads((out / "posts-000001.jsonl").read_text().splitlines()[0])
    assert first["payload"]["time"] == "2026-09-01T00:00:01Z"


def test_a_gap_is_reported_in_every_later_run(server, out):
    for number in range(30):
        server.post("a", number)
    collect(server, out, 5)
    server.floor = 21
    for _ in range(2):
        result = collect(server, out, 5)
        assert failed(result) == ["gaps"]
        assert result.tables["gaps"].rows() == [(START + timedelta(seconds=5), START + timedelta(seconds=21))]
    assert saved(out) == [str(number) for number in (*range(5), *range(20, 30))]
    fs.ingest_posts(out, posts := out.with_name("posts.parquet"))
    assert [(gap.start, gap.end) for gap in stored_gaps(posts)] == result.tables["gaps"].rows()


@pytest.mark.parametrize(("floor", "first", "gaps"), [(1, 199, 0), (251, 250, 1)])
def test_a_collection_can_start_in_the_past(server, out, floor, first, gaps):
    for number in range(300):
        server.post("a", number)
    server.floor = floor
    assert collect(server, out, 1, since=START + timedelta(seconds=200)).tables["gaps"].height == gaps
    assert saved(out) == [str(first)]


@pytest.mark.parametrize(("before", "after"), [(0, 5000), (5000, 0), (40, 0)])
@pytest.mark.parametrize("same_address", [True, False])
def test_a_server_with_other_numbers_loses_nothing(server, out, before, after, same_address):
    other = server if same_address else StandIn()
    for stand_in, offset in ((server, before), (other, after)):
        stand_in.events, stand_in.seq, stand_in.now = [], offset, START
        for number in range(200):
            stand_in.post("a", number)
        result = collect(stand_in, out, 100)
        other.tip = after + 190
    other.server.shutdown()
    assert saved(out) == [str(number) for number in range(200)]
    assert not failed(result)


def test_an_unreadable_message_is_counted_and_passed_over(server, out):
    server.post("a", 0)
    server.events += [(1, START, text) for text in ("{cut", "[]", '{"did": "x", "time_us": 1}', b"\xff")]
    server.post("a", "odd", {"not": "text"}, langs=7)
    server.post("a", 1)
    result = collect(server, out, 2)
    assert saved(out) == ["0", "1"]
    assert failed(result) == ["messages"]
    assert result.checks[1].message.startswith("4 messages")


def test_a_kill_at_any_write_loses_and_repeats_nothing(server, out, monkeypatch):
    """The folder is copied just before each rename and removal, which is what a kill there would leave."""
    for number in range(9):
        server.post("abc"[number % 3], number)
    server.account("a", "suspended")
    server.post("d", 9)
    server.account("a")
    server.account("b", "deactivated")
    server.commit("c", 2, "delete")
    server.post("d", 10)
    copies = count()

    def copying(method):
        def copy_first(path, *arguments, **keywords):
            if path.parent == out and path.exists():
                shutil.copytree(out, out.parent / f"killed-{next(copies)}")
            return method(path, *arguments, **keywords)

        return copy_first

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(Path, "unlink", copying(Path.unlink))
        collect(server, out, 10)
        collect(server, out, 1)
    server.post("d", "last", "gun", "create")
    server.tip = server.seq
    apply = collector.Collector.apply

    def interrupted_at_the_end(self, item, reason):
        apply(self, item, reason)
        if item.rkey == "last":
            raise KeyboardInterrupt

    monkeypatch.setattr(collector.Collector, "apply", interrupted_at_the_end)
    begun = [folder for folder in out.parent.glob("killed-*") if any(folder.glob("*posts-*"))]
    assert len(begun) > 10
    for folder in begun:
        assert "withholds 3 more" in collect(server, folder, None).summary
        assert sorted(saved(folder)) == ["0", "10", "3", "5", "6", "8", "9", "last"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_killed_process_is_resumed_and_a_running_one_is_not_disturbed(server, out):
    for number in range(50):
        server.post("a", number)
    server.faults = [("stall", 20)]
    program = "import sys; from firearmstats.cli import main; main(sys.argv[1:])"
    arguments = ["stance", "collect", "--out", out, "--keyword", "gun", "--server", server.address, "--minutes", "3"]
    with subprocess.Popen([sys.executable, "-c", program, *arguments, "--stall-seconds", "200"]) as process:
        try:
            while len(saved(out)) < 20 and process.poll() is None:
                time.sleep(0.05)
            with pytest.raises(fs.InputError, match="Another run"):
                collect(server, out, 1)
        finally:
            process.send_signal(signal.SIGKILL)
    server.tip = 50
    collect(server, out, 30)
    assert saved(out) == [str(number) for number in range(50)]


def test_mistakes_are_refused_and_nothing_is_lost(server, out):
    for options, message in [
        ({"keywords": [" "]}, "at least one"),
        ({"server": f"{server.address}/subscribe"}, "legacy"),
        ({"server": "ftp://127.0.0.1"}, "not an address"),
        ({"since": "2099-01-01"}, "nothing from"),
    ]:
        with pytest.raises(fs.InputError, match=message):
            collect(server, out, 1, **options)
        assert not out.exists()
    with pytest.raises(fs.InputError, match="status 404"):
        collect(server, out, 1, server=f"{server.address}/elsewhere")
    server.faults = [("busy", 0)] * 6
    with pytest.raises(fs.InputError, match="No event came"):
        collect(server, out, 1)
    assert failed(collect(server, out, 1, minutes=0.002)) == ["connection"]
    server.post("a", 0)
    collect(server, out, 1)
    before = on_disk(out)
    for folder, options, message in [
        (out, {"keywords": ["rifle"]}, "other rules"),
        (out, {"since": "2026-09-01"}, "where it stopped"),
        (out, {"server": f"{server.address}/elsewhere"}, "status 404"),
        (out.parent, {}, "not a collection"),
    ]:
        with pytest.raises(fs.InputError, match=message):
            collect(server, folder, 1, **options)
    assert on_disk(out) == before
    for name, content, message in [
        ("posts-000001.jsonl", "{cut", "edited or damaged"),
        (store.STATE, '{"format": 2}', "newer"),
        (store.STATE, "", "damaged"),
    ]:
        (out / name).write_text(content)
        with pytest.raises(fs.InputError, match=message):
            collect(server, out, 1)
