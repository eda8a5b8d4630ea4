"""`firearmstats forecast`."""

from pathlib import Path

from firearmstats.cli.options import LOCAL, NO_CHOICE, SCREEN, USUAL_READING, Choice, Output, Reading, Work
from firearmstats.cli.printing import run


def forecast(
    *files: Path,
    measure: str | None = None,
    horizon: int = 3,
    origins: int = 10,
    exceed: float | None = None,
    as_published: bool = False,
    seed: int = 0,
    choice: Choice = NO_CHOICE,
    output: Output = SCREEN,
    reading: Reading = USUAL_READING,
    work: Work = LOCAL,
) -> None:
    """Which model explains the series, and what comes next?

    Args:
        files: Lists of incidents or tables of counts. By default, the bundled yearly totals of US mass shootings.
        measure: incidents, killed, injured, victims, or any column of counts.
        horizon: Periods to forecast, starting after the last one in the data.
        origins: Earlier periods to forecast from, as a backtest.
        exceed: Also give the chance of a count above this.
        as_published: Fit the study's three models, by default to deaths as listed.
        seed: For the simulations.
    """
    from firearmstats.forecast.analysis import forecast_counts

    incidents, options = reading.read(files), choice.options(measure)
    run(
        lambda: forecast_counts(
            incidents,
            horizon,
            origins=origins,
            exceed=exceed,
            as_published=as_published,
            seed=seed,
            workers=work.workers,
            **options,
        ),
        output,
        work,
    )
