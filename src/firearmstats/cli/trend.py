"""`firearmstats trend`."""

from pathlib import Path

from firearmstats.cli.options import LOCAL, NO_CHOICE, SCREEN, USUAL_READING, Choice, Output, Reading, Work
from firearmstats.cli.printing import run


def trend(
    *files: Path,
    measure: str | None = None,
    as_published: bool = False,
    draws: int = 0,
    seed: int = 0,
    choice: Choice = NO_CHOICE,
    work: Work = LOCAL,
    output: Output = SCREEN,
    reading: Reading = USUAL_READING,
) -> None:
    """Did the rate change, when, and how?

    Args:
        files: Lists of incidents or tables of counts. By default, the bundled yearly totals of US mass shootings.
        measure: incidents, killed, injured, victims, or any column of counts.
        as_published: Run the study's one-step model, without its corrections.
        draws: Add a table with this many posterior draws in each of four chains.
        seed: For those draws. Nothing else is random.
    """
    from firearmstats.trend.analysis import find_changes

    counts = reading.read(files).count(**choice.options(measure))
    run(
        lambda: find_changes(counts, as_published=as_published, draws=draws, seed=seed, workers=work.workers),
        output,
        work,
    )
