"""The default estimate with its interval, which the placebo laws calibrate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firearmstats.core.arrays import NORMAL_95
from firearmstats.core.errors import InputError
from firearmstats.core.parallel import one_blas_thread
from firearmstats.policy.estimators.adopters import OwnEffects
from firearmstats.policy.estimators.comparisons import COMPARISONS, LogRates
from firearmstats.policy.estimators.design import Design
from firearmstats.policy.estimators.event_study import Estimate, EventStudy
from firearmstats.policy.estimators.likeness import prior_swing
from firearmstats.policy.estimators.placebos import Placebos
from firearmstats.policy.estimators.untreated import Untreated

DEFAULT = "covariance-aware"
ESTIMATORS = (DEFAULT, *COMPARISONS)
SWING_MISFIT = 0.06
"""The standard deviation of the model's error in the share of a rise or fall that lasts."""
_POWER = 0.8
_NORMAL_POWER = 0.8416


@dataclass(frozen=True)
class Effect:
    """All that is estimated of one law and one outcome."""

    untreated: Untreated
    study: EventStudy
    placebos: Placebos

    @classmethod
    @one_blas_thread()
    def of(cls, design: Design, laws: int, compared: int, seed: int = 0, workers: int | None = None) -> "Effect":
        """Estimate the effect, with `laws` placebos, of which the first `compared` try every estimator."""
        timing = design.timing
        for cells, when in ((timing.window, "after"), (timing.adopting[:, None] & (timing.dose == 0), "before")):
            if not np.nansum(design.cells.count[cells]):
                raise InputError(
                    f"The units that changed their law have no events {when} it, so there is no rate ratio to "
                    "estimate. Count something commoner with --measure, or give more years."
                )
        untreated = Untreated.of(design)
        study = EventStudy.of(untreated)
        if np.isnan(study.estimate.value):
            raise InputError(
                "The law cannot be told apart from what is adjusted for, which changed in the same units at the same "
                "time. Leave out --other-laws or --adjust-for, and read the result as that of them all together."
            )
        return cls(untreated, study, Placebos.run(untreated, laws, compared, seed, workers))

    @cached_property
    def critical(self) -> float:
        return self.placebos.critical()

    @property
    def inflation(self) -> float:
        """The factor by which the placebos widen the model's own intervals."""
        return self.critical / NORMAL_95

    @cached_property
    def own(self) -> OwnEffects:
        return OwnEffects.of(self.untreated, self.study)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the adopters' true effects."""
        return float(np.sqrt(self.own.variance_between(self.inflation)))

    @cached_property
    def misfit(self) -> float:
        """The error from misjudging how much of the adopters' earlier rise or fall would have lasted.

        It is common to them all, so more adopters do not shrink it. Placebo cells that are drawn from the model cannot
        show it.
        """
        return SWING_MISFIT * prior_swing(self.untreated, self.study.adopter_weights)

    @cached_property
    def estimate(self) -> Estimate:
        """Its error also holds `misfit`, and the gap that unequal effects put between it and the plain mean."""
        weights = self.study.adopter_weights
        gap = self.spread * np.linalg.norm(weights - 1 / len(weights))
        unseen = np.hypot(gap, self.misfit) / self.inflation
        return Estimate(self.study.estimate.value, float(np.hypot(self.study.estimate.error, unseen)))

    def ratios(self, estimate: Estimate | None = None) -> tuple[float, float, float]:
        """Give a rate ratio with its calibrated 95% interval. By default it is that of the law."""
        return (estimate or self.estimate).ratios(self.critical)

    @property
    def sign(self) -> int:
        """One for a rise and minus one for a fall, if the interval excludes no change. Otherwise it is zero."""
        _, lower, upper = self.ratios()
        return (lower > 1) - (upper < 1)

    @property
    def p_value(self) -> float:
        """The share of laws, counting the real one, that lie at least as many standard errors from zero."""
        larger = np.count_nonzero(np.abs(self.placebos.statistics) >= abs(self.estimate.value / self.estimate.error))
        return (1 + int(larger)) / (1 + len(self.placebos.values))

    @property
    def detectable(self) -> float:
        """The smallest log rate ratio that would be found four times in five."""
        margin = _NORMAL_POWER * self.inflation
        if self.placebos.enough:
            margin = float(np.quantile(np.abs(self.placebos.statistics), 2 * _POWER - 1))
        return (self.critical + margin) * self.estimate.error

    def comparisons(self) -> list[Estimate]:
        """Give the other estimators' answers for the real law, with their usual standard errors."""
        design = self.untreated.design
        outcome = LogRates.of(design.cells.count, design.cells.exposure, self.untreated.fit.offset)
        return [estimator(outcome, design.timing) for estimator in COMPARISONS.values()]
