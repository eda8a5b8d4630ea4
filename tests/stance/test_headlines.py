"""The summary agrees with the posts when the event, the answers or the audit are not as tidy as intended."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from benchmarks.stance_traits import CLASSES, EVENT, HALF_LIFE, SHARES, SURGES, draw_posts, false_move
from firearmstats.stance.prevalence.half_life import _outlasting
from tests.helpers import checks
from tests.stance.test_real_traits import named, run

REFUSED = (pl.col("label") == "pro-gun") & (pl.col("id") % 2 == 0)


def audit_of(posts, size=500):
    return posts.sample(size, seed=0).select("id", "label")


@pytest.fixture(scope="module")
def posts():
    return named(draw_posts((), True, np.random.default_rng(0), daily=150))


@pytest.fixture(scope="module")
def audit(posts):
    return audit_of(posts)


@pytest.mark.parametrize("hours", [16, 96])
def test_a_reaction_that_starts_late_keeps_its_peak_and_half_life(hours):
    posts = named(draw_posts(("noise",), True, np.random.default_rng(3), daily=150))
    result = run(posts, audit_of(posts), event=EVENT - timedelta(hours=hours))
    found = result.tables["reaction"]
    assert found["peak_starts_day"].min() == pytest.approx(hours / 24, abs=0.15)
    assert found["peak"].to_numpy() == pytest.approx(150 * SHARES * (1 + 0.89 * SURGES), rel=0.35)
    assert (found["half_life_lower"] < HALF_LIFE).all()
    assert "days later" in result.summary
    assert not result.tables["outlasting"]["clear"].any()


def test_a_spike_that_the_average_hides_leads_the_summary():
    posts = named(draw_posts((), False, np.random.default_rng(0), daily=500))
    early = pl.col("time").is_between(EVENT, EVENT + timedelta(days=2), "left")
    posts = posts.filter(~early | (pl.col("label") == "anti-gun") | (pl.col("id") % 3 == 0))
    result = run(posts, audit_of(posts, 1000), event=EVENT)
    lead = result.summary.splitlines()[0]
    assert lead.startswith("In the first two days after the event")
    assert "the anti-gun share rose" in lead
    assert lead.endswith("no share clearly changed.")
    row = result.tables["first_days"].row(1, named=True)
    assert row["posts"] == posts.filter(early).height
    assert row["lower"] < (posts.filter(early)["label"] == "anti-gun").mean() < row["upper"]


def test_noisy_days_seldom_pass_for_a_move():
    assert sum(false_move(("noise",), seed) for seed in range(20)) <= 2


def test_an_ordering_needs_a_monte_carlo_p_value_within_bonferronis_limit():
    def clear(against):
        lives = np.column_stack([np.arange(600) >= against, np.full(600, 0.5)]).astype(float)
        return _outlasting(lives, lives, np.array([True, True, False]), CLASSES)["clear"][0]

    assert clear(4)
    assert not clear(5)


@pytest.mark.parametrize("blank", [True, False])
def test_a_models_refusals_do_not_bias_the_shares(posts, audit, blank):
    said = posts.select("id", stance=pl.when(~REFUSED).then("said"))
    result = fs.analyse_stance(posts, predictions=said if blank else said.drop_nulls(), audit=audit)
    row = result.tables["totals"].row(0, named=True)
    assert row["posts"] == posts.height
    assert row["lower"] < (posts["label"] == "pro-gun").mean() < row["upper"]


def test_unanswered_days_are_left_out_and_named_first(posts, audit):
    said = posts.head(posts.height * 4 // 5).select("id", stance="said")
    result = fs.analyse_stance(posts, predictions=said, audit=audit)
    assert result.tables["totals"]["posts"][0] == said.height
    assert result.summary.startswith(f"{posts.height - said.height:,} posts had no prediction")


def test_untidy_answers_are_read_and_prose_is_not_quoted(posts, audit):
    words = ["Against.", "**Favor**", "none"]
    prose = pl.format("I cannot classify the secret post {}", "id")
    said = pl.when(pl.col("id") % 50 == 0).then(prose).otherwise(pl.col("said").replace(CLASSES, words))
    meanings = dict(zip(["AGAINST", "FAVOR", "NONE"], CLASSES, strict=True))
    result = run(posts.with_columns(said=said), audit, answers=meanings)
    plain = pl.when(pl.col("id") % 50 == 0).then(pl.lit("neutral")).otherwise("said")
    assert result.tables["shares"].equals(run(posts.with_columns(said=plain), audit).tables["shares"])
    page = result.page(result.title, None)
    assert "secret post" not in page
    assert "FAVOR is anti-gun" in page
    with pytest.raises(fs.InputError, match="not its score"):
        run(posts.with_columns(said=pl.col("id") / 7), audit)
    with pytest.raises(fs.InputError, match="over 12 different classes"):
        run(posts.with_columns(said=said), None)


def test_reversed_answers_are_suspected(posts, audit):
    result = run(posts.with_columns(pl.col("said").replace(CLASSES[:2], CLASSES[1::-1])), audit)
    assert "two of its answers exchanged" in checks(result)["weak classifier"].message


def test_a_slip_in_the_audit_is_not_a_stance(posts, audit):
    with pytest.raises(fs.InputError, match="'nuetral'"):
        run(posts, audit.with_columns(audit["label"].clone().scatter(7, "nuetral")))


def test_a_biased_audit_or_a_gap_at_the_event_is_named_first(posts, audit):
    biased = audit.filter((pl.col("label") != "neutral") | (pl.col("id") % 4 == 0))
    assert run(posts, biased).summary.startswith("The audit does not look like a random sample")
    kept = posts.filter(~pl.col("time").is_between(EVENT, EVENT + timedelta(days=2)))
    assert run(kept, audit, event=EVENT).summary.startswith("Collection has gaps around the event")


@pytest.mark.parametrize("ingested", [True, False])
def test_a_post_without_text_takes_no_prediction(ingested, tmp_path):
    source = pl.DataFrame(
        {"id": [*"abc"], "time": "2020-01-01", "title": [None, None, "Guns"], "selftext": ["Hi", "[removed]", None]}
    )
    said = source.select("id", stance=pl.lit("neutral"))
    if ingested:
        fs.ingest_posts(source, source := tmp_path / "posts.parquet")
    fs.classify_posts(source, None, tmp_path / "out.parquet", predictions=said)
    assert pl.read_parquet(tmp_path / "out.parquet").sort("id")["stance"].to_list() == ["neutral", None, "neutral"]
