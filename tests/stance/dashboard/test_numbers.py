"""The page's numbers equal Python's, whatever is chosen."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from benchmarks.stance_traits import CLASSES, EVENT, draw_posts
from tests.stance.dashboard.pages import BOUNDS, ESTIMATES, drawn, middle, page_of, same, saved

WORDS = pl.lit(pl.Series(CLASSES))
THREE = ["Texas", "California", "Ohio"]


def run(posts, **options):
    audit = posts.sample(400, seed=0).select("id", label=WORDS.gather("stance"))
    return fs.analyse_stance(posts, predictions=posts.select("id", stance=WORDS.gather("said")), audit=audit, **options)


def posts_with(*traits):
    return draw_posts(traits, True, np.random.default_rng(0), daily=150).with_row_index("id")


def as_texas(posts, chosen):
    """Make the chosen posts the only ones in Texas, so that Python gives their shares."""
    others = pl.col("state").replace("Texas", "Maine")
    return posts.with_columns(state=pl.when(chosen).then(pl.lit("Texas")).otherwise(others))


def with_interval(row):
    return f"{row['share']:.1%} ({row['lower']:.1%} to {row['upper']:.1%})"


@pytest.mark.parametrize("classifier", ["default", "naive-bayes"])
def test_the_pages_formulas_equal_pythons(visit, analysis, classifier):
    stacked = {name: table for name, table in analysis.tables.items() if "classifier" in table.columns}
    tables = {name: table.filter(classifier=classifier) for name, table in stacked.items()}
    page = visit()
    page.select_option("#pick-classifier", classifier)
    assert page.locator("#cards b").all_inner_texts() == [f"{share:.1%}" for share in tables["totals"]["share"]]
    for row in tables["eras"].rows(named=True):
        assert f"{row['era']}: {with_interval(row)}" in page.inner_text("#cards").lower()
    same(saved(page, "timeline").select("day", *ESTIMATES), tables["days"].select("day", *ESTIMATES))
    page.click("text=Hourly")
    hours = tables["hours"].select(pl.col("hour").str.head(16), *ESTIMATES)
    same(saved(page, "timeline").select("hour", *ESTIMATES), hours)
    states = saved(page, "map")
    shown = states.select(share="Share pro-gun", lower="Share pro-gun, lower", upper="Share pro-gun, upper")
    same(shown, tables["states"].filter(stance="pro-gun").select(BOUNDS))
    scores = {f"pgpss{n}": f"PGPSS{n}" for n in (1, 2, 3)}
    same(states.select(**scores), tables["scores"].select(*scores))
    daily = saved(page, "motion").filter(pl.col("Posts") > 0).select("day", "state", **scores)
    same(daily, tables["score_days"].select("day", "state", *scores))
    same(saved(page, "totals").select(ESTIMATES), analysis.tables["totals"].select(ESTIMATES))
    curves = ["day", "stance", "posts_a_day", "lower", "upper"]
    same(saved(page, "reaction").select(curves), tables["reaction_curves"].select(curves))


def test_several_states_and_some_hours_drive_every_view(visit, tmp_path):
    posts = posts_with().with_columns(author="id")
    page = visit(
        "#states=TX.CA.OH&from=2020-01-10T06:00&to=2020-01-13T17:00", page_of(run(posts, event=EVENT), tmp_path)
    )
    start, end = datetime(2020, 1, 10, 6, tzinfo=UTC), datetime(2020, 1, 13, 18, tzinfo=UTC)
    in_hours = pl.col("time").is_between(start, end, "left")
    chosen = in_hours & pl.col("state").is_in(THREE)
    python = run(as_texas(posts, chosen), event=EVENT).tables
    texas = python["states"].filter(state="Texas")
    same(saved(page, "totals").select(ESTIMATES), texas.select(ESTIMATES))
    assert page.locator("#cards b").all_inner_texts() == [f"{share:.1%}" for share in texas["share"]]
    days = python["state_days"].filter(state="Texas")
    same(saved(page, "timeline").select("day", *ESTIMATES), days.select("day", *ESTIMATES))

    counts = posts.filter(in_hours).group_by("state").len("Posts").sort("state")
    states = saved(page, "map")
    same(states.filter(pl.col("Posts") > 0).select(counts.columns), counts)
    assert set(states.filter("chosen")["state"]) == set(THREE)
    assert saved(page, "motion").filter("chosen")["Posts"].sum() == texas["posts"][0]
    first = saved(page, "reaction").head(3)
    assert first["from"][0] == "2020-01-11T15:00"
    that_day = pl.col("time").is_between(EVENT, EVENT.replace(day=12), "left")
    assert first["posts_a_day"].sum() == pytest.approx(posts.filter(chosen & that_day).height)

    names = "Texas, California and Ohio"
    when = "10 Jan 2020, 06:00 to 13 Jan 2020, 17:59"
    for label in (
        "selection",
        "cards-title",
        *(f"{view}-selection" for view in ("timeline", "map", "reaction", "totals")),
    ):
        assert names in page.inner_text(f"#{label}") and when in page.inner_text(f"#{label}")
    assert f"{names} marked, 11 Jan 2020" in page.inner_text("#motion-selection")


def test_intervals_allow_for_copies_and_busy_accounts_as_pythons_do(visit, tmp_path):
    posts = posts_with("copies", "accounts")
    result = run(posts)
    path = page_of(result, tmp_path)
    page = visit(path=path)
    same(saved(page, "timeline").select(BOUNDS), result.tables["days"].select(BOUNDS))
    states = result.tables["states"]
    same(saved(page, "map").select(upper="Share pro-gun, upper"), states.filter(stance="pro-gun").select("upper"))
    page.click("#states summary")
    page.check("#states [value=TX]")
    page.keyboard.press("Escape")
    same(saved(page, "totals").select(BOUNDS), states.filter(state="Texas").select(BOUNDS))

    # Copies that cross between the chosen states are estimated, where Python counts them.
    page = visit("#states=TX.CA.OH", path)
    python = run(as_texas(posts, pl.col("state").is_in(THREE))).tables
    for view, table, tolerance in (("totals", "states", 0.02), ("timeline", "state_days", 0.05)):
        shown, exact = saved(page, view), python[table].filter(state="Texas")
        same(shown.select("share"), exact.select("share"))
        ratios = (shown["upper"] - shown["lower"]) / (exact["upper"] - exact["lower"])
        assert ratios.mean() == pytest.approx(1, abs=tolerance)
        assert ratios.min() > 0.9


def test_the_cards_judge_a_move_as_the_summary_does(visit, tmp_path):
    posts = posts_with()
    posts = posts.filter((pl.col("time") > EVENT) | (pl.col("stance") != 1) | (pl.col("id") % 8 == 0))
    result = run(posts, event=EVENT)
    page = visit(path=page_of(result, tmp_path))
    verdicts = page.locator("#cards strong").all_inner_texts()
    assert verdicts[1] == "Rose on average"
    for stance, verdict in zip(CLASSES, verdicts, strict=True):
        words = verdict.lower().removesuffix(" on average").replace("no clear", "showed no clear")
        assert f"the {stance} share {words}" in page.inner_text("header")
    for row in result.tables["first_days"].rows(named=True):
        assert f"First 2 days: {with_interval(row)}" in page.inner_text("#cards")
    assert saved(page, "timeline")["place"].unique().to_list() == ["all"]
    assert page.locator("#tags").count() == 0
    assert page.locator("#cards").bounding_box()["y"] + page.locator("#cards").bounding_box()["height"] < 900
    peak = result.tables["reaction"].row(1, named=True)
    assert f"({peak['peak_lower']:,.0f} to {peak['peak_upper']:,.0f})" in page.locator("td[data-heading=peak]").nth(
        1
    ).inner_text().replace("\xa0", " ")


def test_a_thin_states_line_is_drawn_at_its_values_and_its_tooltip_is_dated(visit, analysis):
    page = visit("#form=lines&states=AR")
    days = analysis.tables["state_days"].filter(classifier="default", state="Arkansas", stance="pro-gun")
    dots = page.locator("#motion .days path")
    heights = np.array(dots.evaluate_all("dots => dots.map(dot => dot.getBoundingClientRect().y)"))
    assert days["share"].max() > 0.5
    assert (heights.max() - heights) / np.ptp(heights) == pytest.approx(days["share"] / days["share"].max(), abs=0.005)
    highest = days["share"].arg_max()
    page.mouse.move(*middle(dots.nth(highest)))
    assert page.inner_text("#tip h2") == f"Arkansas, {days['date'][highest].day} {days['date'][highest]:%b %Y}"
    assert f"{days['lower'][highest]:.1%} to {days['upper'][highest]:.1%}" in page.inner_text("#tip")


def test_a_weeks_sum_is_not_passed_off_as_a_days(visit, analysis):
    page = visit("#span=week&from=2012-12-08")
    texas = saved(page, "motion").filter(state="Texas")
    assert "day" not in texas.columns
    daily = analysis.tables["score_days"].filter(classifier="default", state="Texas")
    for first, last, posts in texas.select("from", "to", "Posts").rows():
        assert posts == daily.filter(pl.col("day").is_between(pl.lit(first), pl.lit(last)))["posts"].sum()
    assert texas.select("from", "to").gather([0, 7]).rows() == [
        ("2012-12-08", "2012-12-08"),
        ("2012-12-09", "2012-12-15"),
    ]


def test_an_archive_with_no_places_shows_its_groups_accounts_and_texts(visit, tmp_path):
    posts = posts_with("copies", "accounts").drop("state").with_columns(forum=pl.format("r/{}", pl.col("id") % 3))
    result = run(posts, event=EVENT, by="forum")
    page = visit("#states=TX", page_of(result, tmp_path))
    assert page.locator("#map, #motion, #states:visible, #chosen button").count() == 0
    for view, keys in (("groups", "forum"), ("units", "unit")):
        table = result.tables[view]
        same(saved(page, view).select(table.columns), table)
        assert all(f"{share:.1%}" in page.text_content(f"#{view}") for share in table["share"])
        assert all(name in page.text_content(f"#{view}") for name in table[keys])
    page.locator("[value=before]").first.click()
    before = result.tables["group_eras"].filter(era="before")
    same(saved(drawn(page), "groups").select(before.columns), before)
    assert "before the event" in page.inner_text("#groups-selection")
    page.click("[data-zoom='168']")
    assert page.locator("section:has(#groups) .caution").is_visible()


def test_no_share_is_shown_when_the_audit_copies_the_predictions(visit, tmp_path):
    page = visit(path=page_of(run(posts_with().with_columns(stance="said"), event=EVENT), tmp_path))
    assert "%" not in page.inner_text("#cards")
    assert "Do not quote" in page.inner_text("#timeline-note")


def test_the_studys_uncorrected_counts_have_no_interval_and_no_verdict(visit, tmp_path):
    page = visit("#form=bars&y=share0", page_of(run(posts_with(), event=EVENT, as_published=True), tmp_path))
    assert page.inner_text("#map-title") == "PGPSS3, by state"
    assert page.locator("#cards strong").all_inner_texts() == ["Across the event"] * 3
    assert page.inner_text("#cards").count("not corrected") == 3
    assert not any("95%" in words for words in page.locator("figure").all_inner_texts())
    assert not any(
        "NaN" in picture for picture in page.locator(".view").evaluate_all("all => all.map(one => one.innerHTML)")
    )


def test_a_gap_has_no_count_and_one_at_the_event_gives_no_verdict(visit, tmp_path):
    posts = draw_posts((), True, np.random.default_rng(0), daily=150).with_row_index("id")
    kept = posts.filter(~pl.col("time").is_between(EVENT, EVENT + timedelta(days=2)))
    result = run(kept, event=EVENT)
    page = visit("#show=volume", page_of(result, tmp_path))
    shown = saved(page, "timeline")
    assert shown.filter(day="2020-01-12")["posts"].to_list() == [None] * 3
    same(shown.select(ESTIMATES), result.tables["days"].select(ESTIMATES))
    assert "A line breaks where collection has a gap" in page.inner_text("main")
    assert "on average" not in page.inner_text("#cards")
