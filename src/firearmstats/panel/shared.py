"""GLS for a panel whose units also share paths, such as that of their region or of units like them.

Unit i gains the sum over features f of features[i, f] * basis @ a[f], where a[f] ~ N(0, G[f]). The period effects and
the a[f] are solved together, from Henderson's mixed-model equations with the design X[i] = [I, features[i] (x) basis].
The cost stays linear in the number of units. docs/methods/panel.md has the formulas.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from firearmstats.core.arrays import Flags, Floats
from firearmstats.panel.gls import RIDGE, Projection, unit_precisions

_SMALL = 64
"""Matrices with up to this many rows are inverted faster all in one call."""


def _inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix. Cholesky's factor takes a third of the time of the general method."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        return np.asarray(np.linalg.pinv(matrix, hermitian=True))
    lower = lapack.dpotri(factor, lower=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return np.asarray(inverse)


def _inverses(matrices: Floats) -> Floats:
    if matrices.shape[1] <= _SMALL:
        return np.asarray(np.linalg.inv(matrices))
    return np.array([_inverse(one) for one in matrices])


def _pairs(features: Floats) -> Floats:
    return (features[:, :, None] * features[:, None, :]).reshape(len(features), -1)


def _information(precision: Floats, features: Floats, basis: Floats) -> Floats:
    """Give the sum of X[i]' W[i] X[i]."""
    units, width = features.shape
    periods, rank = basis.shape
    half = basis.T @ precision
    cross = (features.T @ half.reshape(units, -1)).reshape(width * rank, periods)
    inner = (_pairs(features).T @ (half @ basis).reshape(units, -1)).reshape(width, width, rank, rank)
    waves = inner.transpose(0, 2, 1, 3).reshape(width * rank, width * rank)
    return np.block([[precision.sum(axis=0), cross.T], [cross, waves]])


@dataclass(frozen=True)
class SharedProjection(Projection):
    """REML's projection P = W - W X J X' W, where J, `effect_covariance`, covers the period effects and the a[f]."""

    features: Floats
    """By unit and feature."""
    basis: Floats
    """By period and wave."""
    prior_precision: Floats
    """The inverse of each G[f]."""
    information: Floats
    """The inverse of J."""

    @classmethod
    def sharing(cls, covariance: Floats, weight: Floats, features: Floats, basis: Floats, prior: Floats) -> Self:
        """Build it from each unit's own covariance K[i], each cell's weight, and each feature's covariance G[f]."""
        precision = unit_precisions(covariance, weight, _inverses)
        prior_precision = np.asarray(np.linalg.inv(prior), dtype=float)
        information = _information(precision, features, basis)
        periods, rank = basis.shape
        information[np.diag_indices(periods)] += RIDGE
        waves = np.arange(periods, len(information)).reshape(-1, rank)
        information[waves[:, :, None], waves[:, None, :]] += prior_precision
        return cls(precision, _inverse(information), features, basis, prior_precision, information)

    def products_without(self, columns: Floats, groups: Iterable[Flags]) -> Iterator[Floats]:
        """Yield C'PC with each group of units left out in turn, for columns C that are stacked along a first axis."""
        weighted = (self.precision @ columns.transpose(1, 2, 0)).transpose(2, 0, 1)

        def sums(units: Flags | slice) -> tuple[Floats, Floats]:
            part = weighted[:, units]
            own = np.tensordot(part, columns[:, units], axes=((1, 2), (1, 2)))
            return own, np.array([self.collect(one, units) for one in part])

        all_own, all_shared = sums(slice(None))
        for group in groups:
            own, shared = sums(group)
            shared = all_shared - shared
            information = self.information - _information(self.precision[group], self.features[group], self.basis)
            yield all_own - own - shared @ np.linalg.solve(information, shared.T)

    def collect(self, values: Floats, units: Flags | slice = slice(None)) -> Floats:
        """Give X' times `values`, which are by period for each of `units`."""
        return np.concatenate([values.sum(axis=0), (self.features[units].T @ values @ self.basis).ravel()])

    def period_effects(self, values: Floats) -> Floats:
        """Give all that each unit shares with others, by unit and period: the period effects and its shared paths."""
        effects = self.effect_covariance @ self.collect(self._weighted(values))
        common, waves = np.split(effects, [len(self.basis)])
        return np.asarray(common + self.features @ waves.reshape(self.features.shape[1], -1) @ self.basis.T)

    def _wave_covariance(self) -> Floats:
        """Give J's part for the a[f], by feature, feature, wave and wave."""
        periods, rank = self.basis.shape
        width = self.features.shape[1]
        return self.effect_covariance[periods:, periods:].reshape(width, rank, width, rank).transpose(0, 2, 1, 3)

    def diagonal_blocks(self) -> Floats:
        """Give each unit's own block of P, which is W[i] - W[i] X[i] J X[i]' W[i]."""
        return self._blocks

    @cached_property
    def _blocks(self) -> Floats:
        periods, rank = self.basis.shape
        width = self.features.shape[1]
        cross = self.features @ self.effect_covariance[periods:, :periods].reshape(width, -1)
        cross = self.basis @ cross.reshape(-1, rank, periods)
        inner = (_pairs(self.features) @ self._wave_covariance().reshape(width**2, -1)).reshape(-1, rank, rank)
        shared = self.basis @ inner @ self.basis.T
        shared += self.effect_covariance[:periods, :periods] + cross + cross.transpose(0, 2, 1)
        return np.asarray(self.precision - self.precision @ shared @ self.precision)

    def feature_blocks(self) -> Floats:
        """Give Z[f]' P Z[f] for each feature's design Z[f]. It is G[f]^-1 - G[f]^-1 J[f, f] G[f]^-1."""
        own = np.einsum("ffst->fst", self._wave_covariance())
        return np.asarray(self.prior_precision - self.prior_precision @ own @ self.prior_precision)
