"""Small invented files with the traits of real exports."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

import firearmstats as fs
from firearmstats.stance.classify.labels import read_labels
from tests.helpers import lookup

WHEN = "2024-03-01T12:00:00Z"


@pytest.fixture
def ingest(tmp_path):
    def read(content, **options):
        path = tmp_path / ("raw.csv" if isinstance(content, str) else "raw.jsonl")
        path.write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)), "utf-8")
        rows = fs.ingest_posts(path, tmp_path / "posts.parquet", **options).tables["rows"]
        return pl.read_parquet(tmp_path / "posts.parquet"), lookup(rows, "outcome", "count")

    return read


def test_twarc_csv_is_unescaped_and_placed_by_its_point(ingest):
    posts, _ = ingest(
        f'id,created_at,text,geo.coordinates.coordinates,__twarc.version\n1,{WHEN},a\\nb &amp; c,"[-105.0, 39.7]",2\n'
    )
    assert posts.select("text", "state").row(0) == ("a\nb & c", "Colorado")
    assert ingest(f"id,time,text\n1,{WHEN},a\\nb &amp; c\n")[0]["text"][0] == "a\\nb &amp; c"


def test_xs_newer_names_give_whole_texts(ingest):
    note = {"id": "1", "created_at": WHEN, "text": "cut", "note_post": {"text": "cut no more"}}
    repost = {
        "id": "2",
        "created_at": WHEN,
        "text": "RT @a: th",
        "referenced_posts": [{"type": "retweeted", "id": "3"}],
    }
    posts, _ = ingest([{"data": [note, repost], "includes": {"posts": [{"id": "3", "text": "the whole"}]}}])
    assert posts["text"].to_list() == ["cut no more", "RT @a: the whole"]


def test_edits_and_copies_on_other_servers_are_one_post(ingest):
    edits = [{"id": n, "created_at": WHEN, "text": n, "edit_history_tweet_ids": ["1", n]} for n in "123"]
    status = {"uri": "https://a.invalid/1", "created_at": WHEN, "content": "x", "account": {}}
    assert ingest([*edits, status | {"id": "7"}, status | {"id": "8"}])[1] == {"kept": 2, "repeated id": 3}


def test_jetstreams_second_version(ingest):
    event = {"seq": 1, "did": "did:plc:a", "time": WHEN, "collection": "app.bsky.feed.post", "rkey": "k"}
    event["record"] = {"text": "hello", "createdAt": "2001-01-01T00:00:00Z"}
    posts, rows = ingest([{"payload": event | {"operation": operation}} for operation in ("create", "update")])
    assert posts.select("text", pl.col("time").dt.year()).rows() == [("hello", 2024)]
    assert rows == {"kept": 1, "not a post": 1}


def test_reddits_placeholders_are_left_out_of_samples_and_analyses(ingest, tmp_path):
    records = [{"body": "[ Removed by Reddit ]"}, {"title": "[deleted by user]", "selftext": "[removed]"}]
    records.append({"body": "[removed] is all I see"})
    posts, _ = ingest([record | {"id": str(at), "created_utc": 1.7e9} for at, record in enumerate(records)])
    assert posts["text"].to_list() == ["", "", "[removed] is all I see"]
    raw = fs.sample_posts(tmp_path / "raw.jsonl", tmp_path / "raw sheet.csv").tables["rows"]
    rows = fs.sample_posts(tmp_path / "posts.parquet", tmp_path / "sheet.csv").tables["rows"]
    assert lookup(rows, "outcome", "count") == lookup(raw, "outcome", "count") == {"kept": 1, "deleted or removed": 2}


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("id,created_utc,title,selftext\na,1709294400,Title,Body\n", "Title\n\nBody"),
        ("id,created_utc,title,selftext\na,1709294400,Title,[removed]\n", "Title"),
        (f"id,authorDisplayName,publishedAt,textOriginal\na,b,{WHEN},Words\n", "Words"),
        ("id,create_time,video_description\n1,1709294400,Words\n", "Words"),
        ([{"id": "1", "text": "Words", "time": WHEN}], "Words"),
    ],
)
def test_other_tables_and_plain_records(ingest, content, text):
    assert ingest(content)[0].select("text", "time").rows() == [(text, datetime(2024, 3, 1, 12, tzinfo=UTC))]


def test_ids_rounded_to_zeros_are_refused_but_a_true_repeat_is_not(ingest):
    content = f"id,time,text\n1500000000000770000,{WHEN},one\n1500000000000770000,{WHEN},"
    with pytest.raises(fs.InputError, match="rounded"):
        ingest(content + "two\n")
    assert ingest(content + "one\n")[1] == {"kept": 1, "repeated id": 1}


def test_a_time_with_no_zone_is_in_the_given_one(ingest):
    posts, _ = ingest(f"id,time,text\n1,2024-03-01 07:00,a\n2,{WHEN},b\n", time_zone="America/New_York")
    assert posts["time"].dt.hour().to_list() == [12, 12]


def test_a_typeset_minus_sign_is_a_minus(ingest):
    assert ingest(f"id,time,text,lat,lon\n1,{WHEN},a,39.7,\u2212105.0\n")[0]["state"][0] == "Colorado"


def test_ids_that_gained_a_decimal_still_match_their_posts():
    sheet = pl.DataFrame({"id": ["7000.0", "7001.0", "1234567890123456800.0"], "label": "neutral"})
    assert read_labels(sheet, need_text=False).rows["id"].to_list() == ["7000", "7001", None]
