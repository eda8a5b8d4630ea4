"""A time that was not collected is unknown, and a rise before the event is no baseline."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from benchmarks.stance_traits import EVENT, HALF_LIFE, draw_posts
from firearmstats.stance.ingest.gaps import STATE, Gap, gaps_to_json
from firearmstats.stance.prevalence.silences import silent_hours
from tests.helpers import checks
from tests.stance.test_headlines import audit_of
from tests.stance.test_real_traits import named, run


@pytest.fixture(scope="module")
def posts():
    return named(draw_posts((), True, np.random.default_rng(0), daily=300))


@pytest.fixture(scope="module")
def audit(posts):
    return audit_of(posts, 1500)


@pytest.fixture(scope="module")
def control(posts, audit):
    return run(posts, audit, event=EVENT)


def at(hours):
    return EVENT + timedelta(hours=hours)


def without(posts, start, end):
    return posts.filter(~pl.col("time").is_between(at(start), at(end)))


def test_an_unbroken_archive_has_no_gap(control):
    assert "gaps" not in checks(control)
    assert control.tables["hours"]["complete"].all()


@pytest.mark.parametrize("hours", [(-100, -85), (8.5, 10.2), (54, 66), (60, 140)])
def test_a_silence_changes_no_baseline_peak_or_half_life(posts, audit, control, hours):
    result = run(without(posts, *hours), audit, event=EVENT)
    found, whole = result.tables["reaction"], control.tables["reaction"]
    for name in ("baseline", "peak"):
        assert found[name].sum() == pytest.approx(whole[name].sum(), rel=0.025)
    assert ((found["half_life_lower"] < HALF_LIFE) & (found["half_life_upper"] > HALF_LIFE)).all()
    assert found["half_life_days"].mean() == pytest.approx(whole["half_life_days"].mean(), rel=0.2)
    assert "Posts are missing from" in checks(result)["gaps"].message
    missing = result.tables["hours"].filter(~pl.col("complete"))["posts"]
    assert missing.null_count()
    assert missing.min() > 0


@pytest.mark.parametrize("hours", [(2, 12), (30, 44)])
def test_a_gap_that_may_hide_the_peak_withholds_the_reaction_and_the_move(posts, audit, hours):
    result = run(without(posts, *hours), audit, event=EVENT)
    assert result.summary.startswith("Collection has gaps around the event")
    assert not {"reaction", "first_days"} & result.tables.keys()
    assert "Averaged" not in result.summary


@pytest.mark.parametrize("ingested", [False, True])
def test_a_recorded_gap_is_known_where_no_silence_would_show_it(ingested, tmp_path):
    source = tmp_path / "posts"
    source.mkdir()
    rows = [{"id": str(hour), "text": "Some words", "time": at(hour).isoformat()} for hour in (0, 1, 2, 6, 9)]
    (source / "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (source / STATE).write_text(gaps_to_json([Gap(at(2.5), at(5))]))
    if ingested:
        fs.ingest_posts(source, tmp_path / "first.parquet")
        fs.ingest_posts(tmp_path / "first.parquet", source := tmp_path / "second.parquet")
    said = pl.DataFrame(rows).select("id", stance=pl.Series(["pro-gun", "anti-gun"] * 2 + ["pro-gun"]))
    hours = fs.analyse_stance(source, predictions=said).tables["hours"].filter(stance="pro-gun")
    assert hours["posts"].to_list() == [1, 1, 1, None, None, 0, 1, 0, 0, 1]
    assert hours["complete"].to_list() == [True] * 2 + [False] * 3 + [True] * 5


def test_a_damaged_state_is_named_and_its_posts_are_read(tmp_path):
    (folder := tmp_path / "posts").mkdir()
    (folder / "posts.jsonl").write_text('{"id": "1", "text": "Some words", "time": "2020-01-01"}')
    (folder / STATE).write_text("{")
    result = fs.ingest_posts(folder, tmp_path / "posts.parquet")
    assert (checks(result)["collection"].passed, result.tables["placed"]["count"].sum()) == (False, 1)


def test_nights_bursts_and_a_quiet_start_are_not_gaps():
    rng = np.random.default_rng(0)
    hour = np.arange(24 * 60)
    nights = rng.poisson(200 * (hour % 24 > 7))
    bursts = rng.poisson(500 * (rng.random(len(hour)) < 0.2))
    quiet_start = rng.poisson(np.where(hour < 300, 0.02, 100))
    dates_only = 300 * (hour % 24 == 0)
    for hourly in (nights, bursts, quiet_start, dates_only):
        assert not silent_hours(hourly.astype(float)).any()


@pytest.mark.parametrize("hours", [8, 48, 200])
def test_an_event_given_after_the_rise_gives_the_rises_time_and_no_reaction(posts, audit, hours):
    result = run(posts, audit, event=at(hours))
    assert result.summary.startswith("Posts rose from about 11 January 2020, 15:00 UTC, before the time given")
    assert "reaction" not in result.tables


def test_an_event_given_a_little_late_keeps_its_baseline(posts, audit, control):
    found = run(posts, audit, event=at(3)).tables["reaction"]
    assert found["baseline"].sum() == pytest.approx(control.tables["reaction"]["baseline"].sum(), rel=0.02)


def test_a_jetstream_event_needs_no_frame(tmp_path):
    event = {"$type": "network.bsky.jetstream.subscribeEvents#commit", "seq": 1, "did": "did:plc:a", "rkey": "r"}
    event |= {"time": "2026-09-01T00:00:01Z", "operation": "create", "collection": "app.bsky.feed.post"}
    (tmp_path / "events.jsonl").write_text(json.dumps(event | {"record": {"text": "Some words"}}))
    fs.ingest_posts(tmp_path / "events.jsonl", tmp_path / "posts.parquet")
    found = pl.read_parquet(tmp_path / "posts.parquet").select("id", "text").rows()
    assert found == [("at://did:plc:a/app.bsky.feed.post/r", "Some words")]
