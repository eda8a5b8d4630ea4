"""The model of rates without the law. It sees no cell that the law touched, so no effect can leak into it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firearmstats.core.arrays import Floats
from firearmstats.panel import covariance
from firearmstats.panel.reml import Component, PanelFit, Sharing, fit_cells, project, smoothed
from firearmstats.panel.shared import SharedProjection
from firearmstats.policy.estimators.design import Design

_WAVES = 14
"""A shared path is made of this many of the slowest cosine waves."""
_SIMILARITY_FEATURES = 7
_SIMILARITY_REACH = 3.0
"""The Gaussian kernel's length scale, in standard deviations of each trait."""
_EARLY_YEARS = 3
_SMOOTH_YEARS = 6


def own_components(count: Floats, per_year: float) -> list[Component]:
    """List the ways in which a unit's log rate moves alone. Small units may move more."""
    periods = np.arange(count.shape[1], dtype=np.float64)
    years = periods / per_year
    size = (np.nansum(count, axis=1) + 0.5) / np.maximum((~np.isnan(count)).sum(axis=1), 1)
    smallness = np.sqrt(np.exp(np.log(size).mean()) / size)
    alike = np.ones(len(count))
    parts = [
        Component(covariance.intercept(years), alike, 25.0, held=True),
        Component(covariance.random_walk(years), alike, 2e-4, scaled=True),
        Component(covariance.random_walk(years), smallness, 2e-4, scaled=True),
        Component(covariance.damped_trend(years, _SMOOTH_YEARS), alike, 3e-5, scaled=True),
        Component(covariance.autoregressive(years, 0.6), alike, 5e-4, scaled=True),
        Component(covariance.autoregressive(years, 0.6), smallness, 5e-4, scaled=True),
        Component(covariance.white_noise(years), alike, 3e-4, scaled=True),
        Component(covariance.white_noise(years), 1 / np.maximum(size, 1), 0.1, scaled=True),
    ]
    if per_year > 1:
        parts.append(Component(covariance.autoregressive(periods, 0.6), alike, 1e-3))
        parts.append(Component(covariance.yearly_cycle(years), alike, 1e-3))
    return parts


def _similarity(design: Design, count: Floats) -> Floats:
    """Give features whose products approximate a Gaussian kernel in the units' early rate and log population.

    This is Nystrom's method, with up to 60 units as landmarks.
    """
    known = ~np.isnan(count)
    early = known & (known.cumsum(axis=1) <= _EARLY_YEARS * design.timing.per_year)
    rate = (np.where(early, count, 0).sum(axis=1) + 0.5) / (design.cells.exposure * early).sum(axis=1)
    traits = np.log(np.column_stack([rate, np.nan_to_num(design.size, nan=1.0)]))
    traits = (traits - traits.mean(axis=0)) / np.maximum(traits.std(axis=0), 1e-6)
    order = np.lexsort(traits.T)
    landmarks = order[np.linspace(0, len(order) - 1, min(len(order), 60)).astype(int)]
    kernel = np.exp(-((traits[:, None] - traits[landmarks]) ** 2).sum(axis=2) / (2 * _SIMILARITY_REACH**2))
    values, vectors = np.linalg.eigh(kernel[landmarks])
    kept = np.flatnonzero(values > 1e-6)[-_SIMILARITY_FEATURES:]
    return np.asarray(kernel @ vectors[:, kept] / np.sqrt(values[kept]))


def shared_components(design: Design, count: Floats) -> Sharing:
    """Give similar units, near ones and those of each region a random walk and a smooth path in common."""
    years = np.arange(count.shape[1]) / design.timing.per_year
    basis = covariance.cosine_basis(len(years), _WAVES)
    indicators = [(own[:, None] == np.unique(own[own >= 0])).astype(float) for own in design.regions]
    places = [block for block in (*indicators, design.nearness) if block is not None and block.shape[1] > 1]
    blocks = [_similarity(design, count), *places]
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    kernels = ((covariance.random_walk(years), 2e-4), (covariance.damped_trend(years, _SMOOTH_YEARS), 3e-5))
    parts = [
        Component(basis.T @ kernel @ basis, (owner == block).astype(float), typical)
        for block in range(len(blocks))
        for kernel, typical in kernels
    ]
    return Sharing(np.hstack(blocks), basis, parts)


def shared_projection(fit: PanelFit) -> SharedProjection:
    assert isinstance(fit.projection, SharedProjection)
    return fit.projection


@dataclass(frozen=True)
class Untreated:
    """The fit to the cells that the law did not touch."""

    design: Design
    fit: PanelFit

    @classmethod
    def of(cls, design: Design) -> "Untreated":
        count = np.where(design.timing.dose > 0, np.nan, design.cells.count)
        components = own_components(count, design.timing.per_year)
        return cls(design, fit_cells(replace(design.cells, count=count), components, shared_components(design, count)))

    @cached_property
    def covariance(self) -> Floats:
        """Each unit's own covariance K[i]."""
        return self.fit.own_covariance()

    @cached_property
    def expected(self) -> Floats:
        """Each cell's expected count without the law."""
        return np.asarray(self.design.cells.exposure * np.exp(self.fit.log_rate))

    @cached_property
    def roots(self) -> tuple[Floats, Floats]:
        """The Cholesky factors of each unit's own covariance, and of each feature's."""
        own = self.covariance + 1e-9 * np.eye(self.design.timing.periods)
        shared = np.linalg.inv(shared_projection(self.fit).prior_precision)
        return np.asarray(np.linalg.cholesky(own)), np.asarray(np.linalg.cholesky(shared))

    def complete_projection(self) -> SharedProjection:
        """Give the projection in which the law's cells have the weights that they would have had without it."""
        hidden = self.design.known & (self.fit.weight == 0)
        weight = np.where(hidden, self.expected, self.fit.weight)
        projection = project(self.covariance, weight, self.fit.sharing, self.fit.variances)
        return shared_projection(replace(self.fit, projection=projection))

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Give the working response and the counts of a panel in which the law never came.

        Untouched cells are as observed. The others are drawn given those, by Matheron's rule: the prediction, plus
        the error of predicting a draw from the prior.
        """
        fit = self.fit
        projection = shared_projection(fit)
        own, waves = ((root @ rng.standard_normal((*root.shape[:2], 1)))[:, :, 0] for root in self.roots)
        prior = own + projection.features @ waves @ projection.basis.T
        noise = rng.standard_normal(prior.shape) / np.sqrt(np.where(fit.weight > 0, fit.weight, 1))
        hidden = self.design.known & (fit.weight == 0)
        error = np.where(hidden, prior - smoothed(projection, self.covariance, prior + noise), 0)
        mean = np.minimum(self.expected * np.exp(error), 1e15)
        count = rng.poisson(mean)
        response = fit.log_rate - fit.offset + error + (count - mean) / np.sqrt(mean * self.expected)
        return np.where(hidden, response, fit.response), np.where(hidden, count, self.design.cells.count)
