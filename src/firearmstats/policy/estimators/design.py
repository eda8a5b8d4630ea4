"""A panel and a law's timing, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firearmstats.core.arrays import Flags, Floats, Integers
from firearmstats.panel.working_response import Cells


@dataclass(frozen=True)
class Timing:
    """When each unit's law changed. A cluster is what a law applies to, such as the state of a county."""

    cluster: Integers
    """Each unit's cluster, numbered from zero."""
    start: Integers
    """Each cluster's first whole period after the change. It is `periods` for one that did not change."""
    share: Floats
    """The share of the period before `start` that came after the change."""
    periods: int
    per_year: float
    years: int
    """The effect is averaged over this many years from `start`."""

    @cached_property
    def adopters(self) -> Integers:
        """The clusters that changed."""
        return np.flatnonzero(self.start < self.periods)

    @cached_property
    def adopting(self) -> Flags:
        """Whether each unit changed."""
        return np.asarray(self.start[self.cluster] < self.periods)

    @property
    def horizon(self) -> int:
        """The number of periods in `years`."""
        return int(np.ceil(self.years * self.per_year))

    @cached_property
    def since(self) -> Floats:
        """The periods since `start`, by unit and period. It is minus infinity for a unit that did not change."""
        elapsed = np.arange(self.periods) - self.start[self.cluster][:, None]
        return np.where(self.adopting[:, None], elapsed, -np.inf)

    @cached_property
    def event_year(self) -> Floats:
        """The whole years since `start`, from zero."""
        return np.asarray(np.floor(self.since / self.per_year))

    @cached_property
    def partial(self) -> Floats:
        """The share after the change of the period in which it came, and zero in every other cell."""
        return np.asarray((self.since == -1) * self.share[self.cluster][:, None])

    @cached_property
    def dose(self) -> Floats:
        """The share of each cell that came after the change."""
        return np.asarray((self.since >= 0) + self.partial)

    @cached_property
    def window(self) -> Flags:
        """The cells over which the effect is averaged."""
        return np.asarray((self.since >= 0) & (self.since < self.horizon))

    def by_cluster(self, values: Floats | Flags) -> Floats:
        """Add up the values of units, or of their cells, within each cluster."""
        return np.bincount(self.cluster, values.reshape(len(values), -1).sum(axis=1), len(self.start)).astype(float)


@dataclass(frozen=True)
class Design:
    """All that an estimator needs."""

    cells: Cells
    """Its regressors are the covariates and the other laws."""
    timing: Timing
    size: Floats
    """Each unit's population at the start, or NaN if there are no populations."""
    regions: tuple[Integers, ...] = ()
    """For each kind of region, the number of each unit's own, or -1 if it has none."""
    bloc: Floats | None = None
    """The distances between clusters, if the adopters form a regional bloc."""
    nearness: Floats | None = None
    """Features, by unit, whose products say how near two units are on the map."""

    @cached_property
    def known(self) -> Flags:
        return ~np.isnan(self.cells.count)
