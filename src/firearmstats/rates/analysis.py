"""`estimate_rates`: how high is the rate, for whom, and where?"""

from collections.abc import Mapping, Sequence
from typing import Unpack

from firearmstats.core.errors import InputError, require_within
from firearmstats.core.parallel import worker_count
from firearmstats.core.result import Chart, LazyCharts, Result
from firearmstats.core.settings import spelled_out
from firearmstats.counts.series import Counts
from firearmstats.incidents.api import STATE_DEATHS, CountsLike, as_counts, as_incidents
from firearmstats.incidents.settings import Options
from firearmstats.rates.estimates import period_rates, pooled_rates, rates_of
from firearmstats.rates.ratios import contrast, count_to_compare, ratios_table, two_names
from firearmstats.rates.report import labels, sentences
from firearmstats.rates.smoothing.areas import Areas, areas_of_counts, areas_of_file
from firearmstats.rates.years_lost import with_ages, years_lost


def _counts(data: CountsLike, options: Options, names: Sequence[str], smooth: bool) -> tuple[Counts, Areas | None]:
    """Count what the user asks for, with the groups to compare and any areas to smooth apart."""
    if isinstance(data, Counts):
        return as_counts(data, options).sound(), areas_of_counts(data) if smooth else None
    incidents, counting = as_incidents(data, {"source": STATE_DEATHS, **options} if data is None else options)
    areas = None
    if smooth:
        areas, counting["by"] = areas_of_file(incidents.data, counting)
    return count_to_compare(incidents, names, counting) if names else incidents.count(**counting).sound(), areas


def _require_population(counts: Counts) -> None:
    if not (counts.cells["population"] * counts.cells["exposure"] > 0).any():
        reasons = [check.message for check in counts.origin.checks if check.name == "population"]
        remedy = (
            "A rate needs a population. Give --population `us`, a number, a column or a table of year and population."
        )
        raise InputError(reasons[0] if reasons else remedy, setting="population")


@spelled_out
def estimate_rates(
    data: CountsLike = None,
    *,
    compare: Sequence[str] | None = None,
    smooth: bool = False,
    years_lost_before: int | None = None,
    workers: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Give crude and age-adjusted rates per 100,000 people, with their 95% intervals.

    In Python, `data` may also be open files, frames, `Incidents` or `Counts`.

    Args:
        data: Lists of incidents or tables of counts. By default, the bundled firearm suicides and homicides by state.
        compare: Two groups, such as Male Female, or two spans of time, such as 2020:2022 2017:2019. The first is
            divided by the second.
        smooth: Map the rates of counties, or of states, with a model that borrows from neighbouring areas and periods.
        years_lost_before: The age before which years of life are lost. By default, it is the export's own, or 65.
        workers: The number of threads for groups. The answer does not depend on it.

    Returns:
        A result whose table `rates` has each period's rates, `pooled` those of all periods together, `latest` the
        groups in the last whole period, `ratios` the comparison, and `smoothed` each area's modelled rate.

    Example:
        >>> import firearmstats as fs
        >>> result = fs.estimate_rates(where={"intent": "suicide"}, since=2024)
        >>> round(result.tables["rates"]["rate"][0], 2)
        8.11
    """
    require_within("years_lost_before", 1 if years_lost_before is None else years_lost_before, 1, 100)
    workers = None if workers is None else worker_count(workers)
    names = () if compare is None else two_names(compare)
    counts, areas = _counts(data, options, names, smooth)
    _require_population(counts)
    rates = rates_of(counts, workers)
    lost, lost_basis = years_lost(rates, years_lost_before)
    tables = {"rates": with_ages(period_rates(rates), rates, lost), "pooled": pooled_rates(rates)}
    if counts.keys:
        tables["latest"] = sentences.latest(tables["rates"])
    if names:
        tables["ratios"] = ratios_table(rates, contrast(counts, names))
    lines = sentences.summary(rates, tables, lost_basis)
    checks = sentences.checks(rates, tables, years_lost_before is not None and lost is None)

    def draw() -> Mapping[str, Chart]:
        from firearmstats.rates.report.charts import rate_charts

        return rate_charts(rates, tables)

    settings = {"compare": list(names) or None, "years_lost_before": years_lost_before}
    result = Result(
        **labels.presentation(rates, tables),
        **counts.marked(labels.public(counts, tables)),
        charts=LazyCharts(draw),
        **labels.origin_of(rates, tables).result_fields("rates", lines, checks, None, **settings),
    )
    if areas is None:
        return result
    from firearmstats.rates.smoothing.analysis import with_smoothing

    return with_smoothing(result, counts, areas, workers)
