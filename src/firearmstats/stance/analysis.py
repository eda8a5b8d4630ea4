"""`analyse_stance`: how did the public react, where, and for how long?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, Unpack

import numpy as np
import polars as pl

from firearmstats.core.arrays import Integers, runs_of
from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.parallel import workroom
from firearmstats.core.result import Chart, Check, LazyCharts, Result, provenance, rows_table, stacked_by_name
from firearmstats.core.seeds import stream
from firearmstats.core.settings import spelled_out
from firearmstats.core.wording import listing, plural, titled
from firearmstats.geography.population import ownership_year, state_facts
from firearmstats.stance.classify.cross_validation import chosen_classifiers
from firearmstats.stance.classify.labels import read_labels, settled
from firearmstats.stance.classify.metrics import led_by
from firearmstats.stance.classify.prediction import FEW_UNANSWERED, NO_PREDICTION, Panel, codes_of
from firearmstats.stance.dashboard.page import dashboard_html
from firearmstats.stance.dashboard.payload import PAYLOAD_FILE, Classifier, payload_of
from firearmstats.stance.ingest.filters import PostOptions, Rules
from firearmstats.stance.ingest.kept_columns import as_names, group_values
from firearmstats.stance.ingest.posts_file import Archive
from firearmstats.stance.ingest.reading import Sources, collect_for_analysis
from firearmstats.stance.ingest.votes import count_votes
from firearmstats.stance.prevalence.adjusted_count import AUDIT, Correction, uncorrected
from firearmstats.stance.prevalence.audit import (
    COPIED_AUDIT,
    FEWEST_AUDITED,
    NO_AUDIT,
    Audited,
    audit_checks,
    find_audited,
    fit_eras,
    strength_checks,
)
from firearmstats.stance.prevalence.audit_planning import audit_sizes, disputes_sheet, disputes_writer
from firearmstats.stance.prevalence.design_effect import Clusters, DesignEffects, cluster_keys
from firearmstats.stance.prevalence.groups import Groups, count_groups
from firearmstats.stance.prevalence.half_life import TOO_SHORT, collected, measure_reaction
from firearmstats.stance.prevalence.movement import first_days, ordinary_margin
from firearmstats.stance.prevalence.tally import Clock, Tally, top_tags
from firearmstats.stance.prevalence.units import Classified, Unit, units_of
from firearmstats.stance.report import sentences
from firearmstats.stance.report.breakdowns import group_tables, require_free_names, unit_tables
from firearmstats.stance.report.tables import classifier_tables, first_days_table, with_ordinary_margin
from firearmstats.tables.reading import TableLike
from firearmstats.tables.times import to_time

_EVENT_OUTSIDE = Check("event", False, "The event is outside the dates of the posts. Check its year and time zone.")


class _Counted(NamedTuple):
    """All that is kept once the posts have been classified and counted."""

    archive: Archive
    panel: Panel
    tally: Tally
    audits: list[Audited]
    """The audit as each classifier saw it."""
    clusters: list[Clusters]
    predicted: Integers
    """Each classifier's prediction for each post."""
    audited_rows: Integers
    era: Integers
    units: dict[str, Unit]
    groups: Groups | None


class _Estimate(NamedTuple):
    """What follows from one classifier's predictions."""

    tables: dict[str, pl.DataFrame]
    correction: Correction
    effects: DesignEffects
    lines: list[str]
    checks: list[Check]
    ordinary: list[float]
    """The margin of ordinary days for each stance's change across the event, if it was measured."""


def _groups(archive: Archive, panel: Panel, by: list[str], keys: pl.DataFrame) -> Groups:
    """Group the posts that have a prediction."""
    posts = archive.scan()
    if panel.outside:
        posts = posts.filter(pl.col("id").is_in(panel.outside.rows["id"].implode()))
    return Groups.of(group_values(posts, by), keys)


def _count(
    archive: Archive, panel: Panel, clock: Clock, audited: pl.DataFrame, by: list[str], room: Path, workers: int | None
) -> _Counted:
    """Classify and count the posts in one pass, and note what was predicted for the audited ones."""
    found = []
    keys = []
    said: list[Integers] = []
    positions = []

    def noting_the_audit() -> Iterator[tuple[pl.DataFrame, Integers]]:
        for posts, predicted in panel.predictions(archive, room, workers):
            rows = posts.with_row_index().join(audited, on="id", maintain_order="left")
            found.append((rows, predicted[rows["index"].to_numpy()]))
            positions.append(rows["index"].to_numpy().astype(np.int64) + sum(map(len, said)))
            keys.append(cluster_keys(clock, posts))
            said.append(predicted.astype(np.int8))
            yield posts, predicted

    tally = Tally.of(clock, noting_the_audit(), len(panel.classes))
    rows = pl.concat(rows for rows, _ in found)
    predicted = np.concatenate([own for _, own in found]).astype(np.int64)
    era = clock.era_of(rows["time"].dt.epoch("ms").to_numpy())
    votes = rows.select("^votes_.*$").to_numpy().astype(np.int64)
    audits = [Audited.of(votes, own, rows["weight"].to_numpy(), era) for own in predicted.T]
    every = pl.concat(keys)
    clusters = [Clusters.of(every, name, len(clock.periods("day")[1])) for name in ("text", "author")]
    return _Counted(
        archive,
        panel,
        tally,
        audits,
        clusters,
        predicted=np.concatenate(said),
        audited_rows=np.concatenate(positions),
        era=every["era"].to_numpy(),
        units=units_of(every, clusters),
        groups=_groups(archive, panel, by, every) if by else None,
    )


def _findings(
    counted: _Counted, tables: Mapping[str, pl.DataFrame], bases: set[str], as_published: bool, comparable: bool
) -> list[str]:
    """Put one classifier's tables into words, beginning with how the shares moved if the eras are `comparable`."""
    clock = counted.tally.clock
    lines = [
        sentences.scores_sentence(tables["scores"]) if as_published and "scores" in tables else "",
        *(sentences.movement_lines(tables["eras"], tables.get("first_days")) if comparable else ()),
        sentences.shares_sentence(tables["totals"], clock, bases),
        "" if as_published else sentences.units_sentences(tables["units"]),
        sentences.groups_sentences(tables["groups"], counted.groups) if counted.groups else "",
        sentences.reaction_sentences(tables["reaction"], tables["outlasting"], clock) if "reaction" in tables else "",
        sentences.states_sentence(tables["states"], tables["totals"]["posts"][0]),
    ]
    return [line for line in lines if line]


def _unanswered_checks(archive: Archive, counted: int) -> Iterator[Check]:
    """Check that few posts were left out for want of a prediction."""
    if missing := archive.outcomes[NO_PREDICTION]:
        many = missing > counted * FEW_UNANSWERED
        message = f"{plural(missing, 'post')} had no prediction. A post without one is left out."
        yield Check("predictions", not many, message + " The shares describe only the others." * many, leads=many)


def _estimate(
    counted: _Counted, name: str, facts: pl.DataFrame, period: str, as_published: bool, seed: int
) -> _Estimate:
    """Correct one classifier's counts, measure the reaction, and put both into words."""
    tally = counted.tally
    classes = counted.panel.classes
    position = list(counted.panel.confusions).index(name)
    audit = counted.audits[position]
    validated = counted.panel.confusions[name]
    totals = tally.by(position)[0, 0]
    eras = [uncorrected(len(classes))] * len(totals) if as_published else fit_eras(audit, totals, validated, seed)
    said = Classified(counted.era, counted.predicted[:, position], totals, audit, counted.audited_rows, validated, eras)
    bases = {era.basis for era in eras}
    correction = Correction.of(eras)
    effects = DesignEffects.of(
        counted.clusters, said.predicted, tally.posts_by_day(), totals, correction, audit, said.audited_rows
    )
    checks = [] if as_published else list(audit_checks(audit, totals, validated, tally.clock.eras))
    checks += strength_checks(audit, validated, name, len(classes))

    tables = classifier_tables(tally, position, correction, effects, classes, facts, period)
    tables |= unit_tables(said, counted.units, tables, classes, seed)
    if counted.groups:
        counts = count_groups(said, counted.groups, counted.clusters, effects.correlations, seed)
        tables |= group_tables(counted.groups, counts, tally.clock.eras, classes)
    if bases == {AUDIT} and (~audit.disputed()).sum() >= FEWEST_AUDITED:
        tables["audit_size"] = audit_sizes(audit, totals)
    margin = np.zeros(0)
    comparable = tally.clock.event is not None
    if comparable:
        found = measure_reaction(tally, position, eras, classes, stream(seed, "reaction"))
        if isinstance(found, str):
            comparable = found == TOO_SHORT
            checks.insert(0, Check("event", False, found, leads=not comparable))
        else:
            tables |= {"reaction": found.stances, "outlasting": found.pairs, "reaction_curves": found.curves}
            margin = ordinary_margin(tally, position, correction, found.ordinary)
            tables["eras"] = with_ordinary_margin(tables["eras"], margin)
            if first := first_days(tally, position, correction, effects, found.ordinary):
                tables["first_days"] = first_days_table(first, correction, effects, classes)
    checks += _unanswered_checks(counted.archive, int(totals.sum()))

    lines = list(sentences.WITHHELD)
    if not any(check.name == COPIED_AUDIT for check in checks):
        trust = sentences.trust_sentence(audit, validated, bases, counted.archive.simulated)
        lines = [*_findings(counted, tables, bases, as_published, comparable), trust]
    lines[0] = led_by(checks, lines[0])
    return _Estimate(tables, correction, effects, lines, checks, margin.tolist())


def _tables(counted: _Counted, estimates: Mapping[str, _Estimate], tags: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Gather the lead classifier's shares, every classifier's tables, and the account of the records."""
    totals = next(iter(estimates.values())).tables["totals"]
    return {
        "shares": totals.select("stance", "share", "lower", "upper"),
        **stacked_by_name("classifier", {name: own.tables for name, own in estimates.items()}),
        "tags": tags,
        **counted.panel.tables,
        "rows": rows_table(totals["posts"][0], counted.archive.outcomes),
    }


def _charts(tables: Mapping[str, pl.DataFrame], by: list[str]) -> Mapping[str, Chart]:
    """Draw the charts. Altair is imported only now, because it is slow to load."""
    from firearmstats.stance.report.charts import analysis_charts

    return analysis_charts(tables, by)


def _gap_checks(tally: Tally, days: pl.DataFrame) -> Iterator[Check]:
    """Name the gaps in collection, and any other days without posts in a busy archive."""
    clock = tally.clock
    parts = []
    if spans := clock.edges[runs_of(tally.missing)].tolist():
        periods = [f"from {clock.spoken(start, True)} to {clock.spoken(end, True)}" for start, end in spans[:3]]
        others = f", and in {plural(len(spans) - 3, 'other period')}" * (len(spans) > 3)
        parts.append(f"Posts are missing {listing(periods)}{others}. Volumes there are unknown, and shares lack them.")
    daily = days.filter("complete").unique("day", maintain_order=True)
    posts = daily["posts"].to_numpy()
    if empty := daily.filter(~collected(posts) & (posts == 0))["day"].to_list():
        parts.append(f"No post was collected on {listing(empty, 3)}.")
    if parts:
        yield Check("gaps", False, f"{' '.join(parts)} If a stray date stretched the span, give --since or --through.")


def _data_checks(totals: pl.DataFrame) -> Iterator[Check]:
    """Check for unseen stances, and intervals too wide to use."""
    if unseen := totals.filter(pl.col("share") >= 0.02, classified=0)["stance"].to_list():
        message = (
            f"The classifier never said {listing(unseen, 12)}, so it cannot show where or when such posts were made. "
            "Quote no share of a day, an hour or a state, and no reaction. Use a classifier that knows every label."
        )
        yield Check("unseen stance", False, message)
    if vague := totals.filter(sentences.VAGUE)["stance"].to_list():
        message = (
            f"The interval is over 50 points wide for {listing(vague, 12)}, so quote no such share. Audit more posts."
        )
        yield Check("precision", False, message)


@spelled_out
def analyse_stance(
    sources: Sources,
    labels: TableLike | None = None,
    *,
    audit: TableLike | None = None,
    model: str | PathLike[str] | None = None,
    predictions: TableLike | None = None,
    answers: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    disputes: str | PathLike[str] | None = None,
    classifiers: Sequence[str] | None = None,
    encoder: str | None = None,
    event: str | datetime | None = None,
    by: str | Sequence[str] | None = None,
    period: Literal["day", "hour"] = "day",
    title: str | None = None,
    as_published: bool = False,
    seed: int = 0,
    workers: int | None = None,
    reposts: bool = False,
    **options: Unpack[PostOptions],
) -> Result:
    """Read, place and classify posts, and give each stance's share corrected for the classifier's errors.

    Args:
        sources: A posts file, archives or their folders, or tables of posts.
        labels: A table of labelled posts to train on.
        audit: A labelled random sample of the posts, drawn as an audit.
        model: A file of stored classifiers, in place of `labels`.
        predictions: A table of `id` and `stance` made elsewhere. Then `labels` only measure their errors, unless
            `classifiers` are named too.
        answers: What the predictions' answers mean, if they are not the labels' words, such as FAVOR=anti-gun.
        columns: The predictions' columns for the roles `id` and `stance`, if they have other names.
        disputes: A `.csv` file to write, of the audited posts whose votes are tied or unsure.
        classifiers: The kinds to train: `default`, `encoder`, `large`, `svm`, `maxent`, `tree`, `bagged-trees`,
            `boosted-trees`, `random-forest`, `neural-network` or `naive-bayes`. The first leads.
        encoder: The pretrained model of `encoder` or `large`, by its name on Hugging Face or its folder.
        event: The time of the event whose reaction is measured, such as 2012-12-14T14:40Z.
        by: A column, such as `subreddit` or `platform`, whose groups each get their own shares.
        period: Whether the tables of states by period are by `day` or by `hour`.
        title: The title of the dashboard.
        as_published: Whether to use the study's four classifiers and uncorrected counts.
        seed: The seed of the training and of the intervals.
        workers: The number of processes. The answer does not depend on it.
        reposts: Whether to keep reposts.

    Returns:
        A result whose table `shares` has each stance's share and 95% interval. Others give them by `states`, `days`,
        `hours` and `groups`, by account and distinct text (`units`), the study's `scores`, and the `reaction` to an
        event. `write_report` writes its dashboard.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_posts("example", 1000, labels=150, audit=100, days=10)
        >>> result = fs.analyse_stance("example/posts", "example/labels.csv", audit="example/audit.csv")
        >>> result.tables["shares"].columns
        ['stance', 'share', 'lower', 'upper']
    """
    require_choice("period", period, ("day", "hour"))
    if disputes is not None and audit is None:
        raise InputError("A sheet of disputes is made from an audit, so give --audit too.")
    write_disputes = disputes_writer(disputes, audit, sources, labels, model, predictions)
    grouping = as_names(by)
    require_free_names(grouping)
    rules = Rules(reposts=reposts, keep=grouping, **options)
    moment = None if event is None else to_time("event", event, rules.time_zone)
    trains = predictions is None or classifiers or encoder
    names = chosen_classifiers(classifiers, encoder, as_published) if trains else []
    panel = Panel.read(labels, model, predictions, answers, columns)
    panel.labels, agreement = settled(panel.labels) if panel.labels else (None, [])
    sample = None if audit is None else read_labels(audit, need_text=False, keep_unsure=True)

    # Read the posts, train the classifiers without the audit, then classify and count.
    with workroom() as room:
        archive = collect_for_analysis(sources, room, rules, workers)
        first, last = archive.scan().select(pl.min("time"), last=pl.max("time")).collect(engine="streaming").row(0)
        clock = Clock.of(first, last, moment, rules.time_zone, archive.gaps)
        audited = find_audited(sample, archive) if sample else NO_AUDIT
        panel.prepare(archive, audited, names, encoder, seed, workers)
        audited = audited.with_columns(codes_of(sample, panel.classes) if sample else pl.col("label").cast(pl.Int64))
        audited = count_votes(audited, len(panel.classes))
        counted = _count(archive, panel, clock, audited, grouping, room, workers)
        if write_disputes:
            write_disputes(disputes_sheet(audited, archive, panel.classes))
        tags = top_tags(archive)

    # Correct each classifier's counts for its errors.
    year = (moment or first + (last - first) / 2).year
    facts = state_facts(year)
    estimates = {name: _estimate(counted, name, facts, period, as_published, seed) for name in panel.confusions}
    lead = next(iter(estimates.values()))

    # Report.
    tables = _tables(counted, estimates, tags)
    if sample:
        used = len(counted.audits[0].era)
        sample.outcomes[NO_PREDICTION] = audited.height - used
        tables["audit"] = rows_table(used, sample.outcomes)
    outside = [_EVENT_OUTSIDE] if moment and clock.event is None else []
    settings = {**rules.settings(), "classifiers": list(estimates), "encoder": encoder}
    settings |= {"event": moment and moment.isoformat(), "as_published": as_published}
    settings |= {"answers": dict(answers)} if answers else {}
    settings |= {"columns": dict(columns)} if columns else {}
    settings |= {"by": grouping} if grouping else {}
    inputs = [*archive.inputs, *panel.inputs, *([sample.origin] if sample else [])]
    result = Result(
        title=title or titled(sentences.QUESTION, as_published=as_published),
        summary="\n".join(lead.lines),
        tables=tables,
        checks=(
            *archive.checks,
            *outside,
            *agreement,
            *panel.checks,
            *lead.checks,
            *_gap_checks(counted.tally, lead.tables["days"]),
            *_data_checks(lead.tables["totals"]),
        ),
        provenance=provenance("stance", settings, inputs, seed),
        charts=LazyCharts(partial(_charts, lead.tables, grouping)),
        captions=sentences.captions(tables),
        printed=tuple(name for name in ("shares", "groups", "reaction", "audit_size", "rows") if name in tables),
        methods=sentences.AS_PUBLISHED * as_published + sentences.METHODS,
        credit=sentences.CREDIT.format(year=ownership_year(year)),
        simulated=archive.simulated,
        columns=sentences.COLUMNS,
        footnote=sentences.footnote(lead.tables, [one.name for one in archive.inputs]),
    )
    drawn = [
        Classifier.of(name, own.lines, own.correction, own.effects, own.ordinary) for name, own in estimates.items()
    ]
    payload = payload_of(result, counted.tally, drawn, facts)
    return replace(result, page=partial(dashboard_html, payload), files={PAYLOAD_FILE: payload.to_bytes()})
