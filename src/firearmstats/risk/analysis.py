"""The public functions of the risk study.

The steps run in the order records, link, predictors and model. Each function does those that it needs and that are
not up to date, and reports on them all.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Chart, Check, Input, LazyCharts, Result, provenance
from firearmstats.core.seeds import stream
from firearmstats.core.storage.writing import require_free, scratch, sha256
from firearmstats.core.wording import plural, titled
from firearmstats.risk.disclosure.release import Step, how_altered, public_result, published, stated, worded
from firearmstats.risk.disclosure.vault import Vault, opened_vault
from firearmstats.risk.records.columns import by_role
from firearmstats.risk.records.geocoding import upload_files, upload_rows
from firearmstats.risk.records.reading import RawRecords, dealer_cells
from firearmstats.risk.records.study import Study, read_study, tables_of
from firearmstats.risk.report import labels, sentences
from firearmstats.risk.survival import sentences as over_time
from firearmstats.tables.dates import to_dates
from firearmstats.tables.reading import TableLike
from firearmstats.tables.writing import csv_bytes

Place = str | PathLike[str]


def _linked(study: Study, vault: Vault, workers: int | None, review: bool = False) -> tuple[Step, Step, list[object]]:
    """Run the records and link steps, and return them with what they depend on.

    Identifiers are kept only during this call.
    """
    from firearmstats.risk.linkage.step import link_step, stored_decisions
    from firearmstats.risk.records.step import records_step

    decided = stored_decisions(vault)
    reading = [study.state, study.smallest_cell, study.fingerprint("sales", "deaths")]
    places = [reading, study.fingerprint("dealers", "tracts", "geocoded")]
    answers = [reading, decided.rows()]
    with scratch(vault.folder) as room:
        raw = RawRecords(study, room, workers)
        records = vault.step("records", places, partial(records_step, raw, vault))
        linked = vault.step("link", answers, partial(link_step, raw, vault, decided, review), again=review)
    return records, linked, [places, answers]


def _cohort(study: Study, vault: Vault, workers: int | None, as_published: bool) -> list[Step]:
    """Run the steps up to the predictors, and return them from the last to the first."""
    from firearmstats.risk.cohort.description import cohort_step

    records, linked, earlier = _linked(study, vault, workers)
    references = study.fingerprint("population", "prices", "rural", "community")
    depends = [earlier, as_published, study.horizon_days, references]
    cohort = vault.step("predictors", depends, partial(cohort_step, records, linked, study, vault, as_published))
    return [cohort, linked, records]


def _inputs(study: Study) -> list[Input]:
    """List the study's files for the provenance. If there are over twelve, each source's files count as one."""
    if len(study.inputs) <= 12:
        return list(study.inputs.values())
    inputs = []
    for kind, source in study.sources():
        own = [study.inputs[path] for path in source.file]
        digest = sha256("".join(one.sha256 for one in own).encode())
        inputs.append(Input(f"{kind}: {plural(len(own), 'file')}", digest) if own[1:] else own[0])
    return inputs


def _result(
    title: str,
    analysis: str,
    steps: Sequence[Step],
    study: Study,
    methods: str = "",
    printed: Sequence[str] = (),
    seed: int | None = None,
    as_published: bool = False,
    model: Path | None = None,
    **choices: object,
) -> Result:
    """Gather the steps' sentences, tables and checks into one result. Any stored `model` counts as an input."""
    protected = {name: table for step in steps for name, table in step.tables.items()}
    tables = published(protected)

    def draw() -> Mapping[str, Chart]:
        from firearmstats.risk.report.charts import risk_charts

        return risk_charts(tables)

    settings = {name: getattr(study, name) for name in ("state", "horizon_days", "smallest_cell")}
    settings |= {"as_published": as_published, **choices}
    inputs = _inputs(study) + ([Input(model.name, sha256(model))] if model else [])
    commoner = worded(partial(sentences.commoner_than_life, horizon=study.horizon_days), protected)
    opening = [commoner] if commoner and study.simulated else []
    closing = [stated(how_altered(study.smallest_cell))] if tables else []
    return public_result(
        [Step(lines=opening), *steps, Step(lines=closing)],
        opening=tuple(map(str, opening)),
        title=title,
        provenance=provenance(f"risk {analysis}", settings, inputs, seed),
        charts={} if analysis == "link" else LazyCharts(draw),
        captions=sentences.captions(tables),
        printed=tuple(name for name in printed if name in tables and tables[name].height),
        methods=methods,
        credit=sentences.CREDIT,
        about_suicide=True,
        simulated=study.simulated,
        beside=sentences.BESIDE,
        columns=labels.columns_for(tables),
        footnote=f"Data: {study.state} sales and death records. The model's outcome is firearm suicide within "
        f"{study.horizon_days} days of a purchase." + " Counts have noise and are rounded." * (study.smallest_cell > 1),
    )


def _checked(study: Place, out: Place) -> Study:
    """Read the study file, once it is certain that a report may be written to `out`."""
    require_free(Path(out).expanduser(), ["report.html", "result.json"])
    return read_study(study)


def link_records(
    study: Place, out: Place, *, review: bool = False, decisions: TableLike | None = None, workers: int | None = None
) -> Result:
    """Gather sales into people, and link them to deaths. Person-level files go in `out/private`.

    Args:
        study: The study file.
        out: The folder to work in. Only its `private` folder holds anything about a person.
        review: Whether to write the doubtful pairs, with their identifiers, to `private/review.csv`.
        decisions: The review file, with yes or no in its `same` column. Decisions are kept for later runs.
        workers: The number of cores to use, by default all. The answer does not depend on it.

    Returns:
        A result with the match rates, the fitted linkage weights and the counts of rows left out.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_study("to_link", 600)
        >>> result = fs.link_records("to_link/study.toml", "linked")
        >>> result.tables["match_rates"].columns
        ['by', 'level', 'people', 'linked', 'percent_linked']
    """
    from firearmstats.risk.linkage.step import add_decisions

    read = _checked(study, out)
    answers = [Path(decisions).expanduser()] if isinstance(decisions, str | PathLike) else []
    with opened_vault(out, [*read.paths, *answers]) as vault:
        vault.require_free(["review.csv"] * review)
        if decisions is not None:
            add_decisions(vault, decisions)
        records, linked, _ = _linked(read, vault, workers, review)
    note = Step(lines=["The doubtful pairs are in private/review.csv. Write yes or no in its first column."] * review)
    steps = [linked, records, note]
    return _result("Purchasers linked to deaths", "link", steps, read, sentences.LINKAGE, ["rows", "unreadable"])


def build_cohort(study: Place, out: Place, *, as_published: bool = False, workers: int | None = None) -> Result:
    """Derive each sale's predictors and outcome, and describe the cohort.

    Args:
        study: The study file.
        out: The folder to work in. Only its `private` folder holds anything about a person.
        as_published: Whether to use what was not known on the day, and to count histories that are cut short as they
            are.
        workers: The number of cores to use, by default all. The answer does not depend on it.

    Returns:
        A result with the flow from records to cohort and, if there are enough deaths, Table 1.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_study("to_describe", 300)
        >>> result = fs.build_cohort("to_describe/study.toml", "described")
        >>> result.tables["flow"].filter(stage="cohort")["transactions"].item() % 10
        0
        >>> import polars as pl
        >>> pl.read_csv("described/private/exact/flow.csv").filter(stage="cohort")["transactions"].item()
        300
    """
    read = _checked(study, out)
    with opened_vault(out, read.paths) as vault:
        steps = _cohort(read, vault, workers, as_published)
    title = "The purchaser cohort" + ", as published" * as_published
    return _result(title, "predictors", steps, read, sentences.LINKAGE + sentences.COHORT, ["flow"], None, as_published)


def analyse_risk(
    study: Place, out: Place, *, as_published: bool = False, seed: int = 0, workers: int | None = None
) -> Result:
    """From raw records to a tested model, which is stored as `out/private/risk.model`.

    Args:
        study: The study file.
        out: The folder to work in. Only its `private` folder holds anything about a person.
        as_published: Whether to use the study's predictors, its split by transaction, 1,001 trees and 10 predictors a
            split.
        seed: The seed of the split, the forest and the intervals.
        workers: The number of cores to use, by default all. The answer does not depend on it.

    Returns:
        A result with the model's performance on test people, its importance tables, risk by time since purchase, and
        the tables of the earlier steps.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_study("to_analyse", 2000, outcome_rate=0.05)
        >>> result = fs.analyse_risk("to_analyse/study.toml", "analysed")
        >>> result.tables["metrics"].filter(metric="auc")["value"].item() > 0.5
        True
    """
    from firearmstats.risk.evaluation.validation import model_step
    from firearmstats.risk.records.residents import residents_of
    from firearmstats.risk.survival.step import survival_step

    read = _checked(study, out)
    # A bad seed or table of residents is refused before the long steps.
    stream(seed)
    if read.residents:
        residents_of(read.residents, read.state)
    with opened_vault(out, read.paths) as vault:
        cohort, linked, records = _cohort(read, vault, workers, as_published)
        model = model_step(cohort.frames["cohort"], read, vault, as_published, seed, workers)
        steps = [model, survival_step(cohort, linked, records, read, vault), cohort, linked, records]
    training = sentences.MODEL.replace("70% of people", "70% of purchases") if as_published else sentences.MODEL
    methods = sentences.LINKAGE + sentences.COHORT + training + over_time.METHODS
    title = titled(sentences.QUESTION, as_published=as_published)
    return _result(title, "run", steps, read, methods, ["metrics", "thresholds"], seed, as_published)


def _write_sale_ids(study: Study, vault: Vault, workers: int | None) -> None:
    """Write each sale's keyed id beside the one in the user's files."""
    with scratch(vault.folder) as room:
        ids = RawRecords(study, room, workers).sales.people["id"]
        vault.write({"sale_ids.csv": csv_bytes(pl.DataFrame({"sale_key": vault.keyed("s", ids), "id": ids}))})


def _first_day(since: str | date | None, study: Study) -> date:
    """Read the first day whose sales are wanted."""
    start: date | None = study.sales.first if since is None else to_dates(pl.Series([str(since)]), "since").first_day[0]
    if start is None or start > study.sales.through:
        raise InputError(f"since must be a date up to {study.sales.through}, not {since!r}.")
    return start


def score_sales(
    study: Place,
    model: Place | None,
    out: Place,
    *,
    since: str | date | None = None,
    ids: bool = False,
    new_people: bool = False,
    workers: int | None = None,
) -> Result:
    """Apply a stored model, and write `out/private/scores.csv` under keyed ids.

    Args:
        study: The study file. Its sales must include the earlier ones, which give each person's history.
        model: The model that training stored. With none, it is the folder's own `private/risk.model`.
        out: The folder to work in. Only its `private` folder holds anything about a person.
        since: The first day whose sales are scored. By default, all sales are.
        ids: Whether to write each sale's own id beside its keyed one, to `private/sale_ids.csv`.
        new_people: Whether none of these purchasers can have trained the model, as in another state. Otherwise, those
            who did are found, and scored only by trees that never saw them.
        workers: The number of cores to use, by default all. The answer does not depend on it.

    Returns:
        A result that says where the scores are, and gives the share flagged in each year. It holds no score.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_study("to_score", 2000, outcome_rate=0.05)
        >>> _ = fs.analyse_risk("to_score/study.toml", "scored")
        >>> _ = fs.score_sales("to_score/study.toml", "scored/private/risk.model", "scored", since="2015")
        >>> import polars as pl
        >>> pl.read_csv("scored/private/scores.csv").columns[:4]
        ['sale_key', 'person_key', 'score', 'risk']
    """
    from firearmstats.risk.evaluation.scoring import recorded_people, scoring_step
    from firearmstats.risk.model.stored import RiskModel

    path = Path(model or Path(out, "private", "risk.model")).expanduser()
    stored = RiskModel.load(path)
    read = read_study(study)
    start = _first_day(since, read)
    training = None if new_people else recorded_people(path, stored, Path(out).expanduser())
    with opened_vault(out, [*read.paths, path], path.with_name("key") if training else None) as vault:
        vault.require_free(["sale_ids.csv"] * ids)
        cohort, _, records = _cohort(read, vault, workers, stored.as_published)
        everyone, left_out = cohort.frames["cohort"], records.tables["rows"]
        step = scoring_step(stored, training, new_people, everyone, left_out, start, read, vault, workers)
        if ids:
            _write_sale_ids(read, vault, workers)
            step.lines.append("private/sale_ids.csv gives each sale_key's id in your files, so it identifies people.")
    return _result("Scores", "score", [step], read, "", ["flagged"], None, stored.as_published, path, since=str(start))


def validate_model(
    study: Place,
    model: Place | None,
    out: Place,
    *,
    since: str | date | None = None,
    new_people: bool = False,
    seed: int = 0,
    workers: int | None = None,
) -> Result:
    """Measure a stored model's discrimination and calibration on later years, or on another state's records.

    Args:
        study: The study file. Its sales must include the earlier ones, which give each person's history.
        model: The model, in the private folder where it was trained. With none, it is the folder's own.
        out: The folder to work in. Only its `private` folder holds anything about a person.
        since: The first day whose sales are tested. By default, all sales are.
        new_people: Whether none of these purchasers can have trained the model, as in another state. Otherwise, those
            who did are found and left out.
        seed: The seed of the intervals.
        workers: The number of cores to use, by default all. The answer does not depend on it.

    Returns:
        A result with the AUC, the calibration and what each threshold would find, overall and by group.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_study("to_validate", 2000, outcome_rate=0.05)
        >>> _ = fs.analyse_risk("to_validate/study.toml", "trained")
        >>> result = fs.validate_model("to_validate/study.toml", "trained/private/risk.model", "validated")
        >>> result.tables["metrics"]["metric"].to_list()
        ['auc', 'auc_pr', 'observed_over_expected', 'calibration_slope']
    """
    from firearmstats.risk.evaluation.external_validation import METHODS, training_people, validation_step
    from firearmstats.risk.model.stored import RiskModel

    path = Path(model or Path(out, "private", "risk.model")).expanduser()
    stored = RiskModel.load(path)
    read = _checked(study, out)
    read.horizon_days = stored.horizon_days
    start = max(_first_day(since, read), read.sales.first)
    stream(seed)  # A bad seed is refused before the long steps.
    training = None if new_people else training_people(path, stored, Path(out).expanduser())
    with opened_vault(out, [*read.paths, path], None if new_people else path.with_name("key")) as vault:
        cohort, linked, records = _cohort(read, vault, workers, stored.as_published)
        step = validation_step(stored, training, cohort.frames["cohort"], start, read, vault, seed, workers)
    steps = [step, Step(checks=[*cohort.checks, *linked.checks, *records.checks])]
    methods = sentences.LINKAGE + sentences.COHORT + METHODS
    title = "Does the model hold on other records?"
    printed, choices = ["metrics", "thresholds"], {"since": str(start), "new_people": new_people}
    return _result(title, "validate", steps, read, methods, printed, seed, stored.as_published, path, **choices)


def write_geocoder_files(study: Place, out: Place) -> Result:
    """Write street addresses as upload files for the Census batch geocoder, in `out/private/geocoder`. Nothing is
    sent.

    Args:
        study: The study file.
        out: The folder to work in. Only its `private` folder holds anything about a person.

    Returns:
        A result that gives the number of files, and a note that they hold home addresses.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_study("to_geocode", 300)
        >>> result = fs.write_geocoder_files("to_geocode/study.toml", "geocoded")
        >>> result.summary.split(". ")[0]
        'Wrote 1 file to private/geocoder'
    """
    read = read_study(study)
    rows = []
    for kind, source in read.sources("sales", "dealers"):
        for cells in (by_role(table, kind, source.columns) for table in tables_of(source, kind)):
            rows.append(upload_rows(cells, read.state))
            if kind == "sales":
                rows.append(upload_rows(dealer_cells(cells), read.state))
    with opened_vault(out, read.paths) as vault:
        vault.write(files := upload_files(pl.concat(rows)))
    wrote = f"Wrote {plural(len(files), 'file')} to private/geocoder."
    line = f"{wrote} List the geocoder's replies under [geocoded] in the study file."
    warning = "These files hold home addresses. Upload them only if your data agreement allows it."
    check = Check("addresses", None, warning)
    return _result("Addresses to geocode", "geocode", [Step(lines=[stated(line)], checks=[check])], read)
