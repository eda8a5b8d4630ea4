from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag

from firearmstats.geography.divisions import DIVISIONS
from firearmstats.policy.blocs import bloc_distances, nearness, state_distances
from firearmstats.policy.estimators import comparisons
from firearmstats.policy.estimators.comparisons import LogRates
from firearmstats.policy.estimators.effect import Effect
from firearmstats.policy.estimators.event_study import EventStudy, RunningSums
from firearmstats.policy.estimators.likeness import Likeness, prior_swing
from firearmstats.policy.estimators.placebos import Placebos, invent_laws
from firearmstats.policy.estimators.robustness import Leads, bias_of_drift, leave_one_out
from firearmstats.policy.estimators.untreated import Untreated
from tests.policy.panels import design, log_rates, timing

STAGGERED = {0: 8, 1: 8, 2: 10, 5: 11, 7: 11}


@pytest.mark.parametrize(
    ("starts", "two_way", "callaway", "first_year", "synthetic"),
    [
        ({3: 10}, (0.1740578074, 0.0329525028), 0.1174473334, (0.1157673259, 0.0214861879), 0.1173515844),
        (STAGGERED, (0.1004356891, 0.0740219023), 0.0577206949, (0.0556020279, 0.0288147063), 0.0311423131),
    ],
)
def test_the_comparisons_give_the_values_of_diff_diff(starts, two_way, callaway, first_year, synthetic):
    """They are version 3.13's, called as in benchmarks/peers/diff_diff_laws.py.

    The two-way fit is its `solve_ols` on indicators, clustered, less its correction for the number of those.
    """
    outcome = LogRates(log_rates(20, 16, walk=0.05) + np.random.default_rng(5).normal(0, 0.05, (20, 16)))
    law = timing(20, 16, starts)
    assert comparisons.two_way_fixed_effects(outcome, law) == pytest.approx(two_way)
    assert comparisons.callaway_santanna(outcome, law).value == pytest.approx(callaway)
    assert comparisons.callaway_santanna(outcome, replace(law, years=1)) == pytest.approx(first_year)
    assert comparisons.synthetic_did(outcome, law).value == pytest.approx(synthetic, abs=5e-5)


@pytest.mark.parametrize("name", comparisons.COMPARISONS)
@pytest.mark.parametrize("starts", [STAGGERED, dict(enumerate([5] * 4 + [8] * 4 + [15] * 4))])
def test_a_comparison_is_exact_with_no_noise_despite_gaps_and_mid_year_starts(name, starts):
    law = timing(12, 16, starts, {0: 0.5, 2: 0.25})
    logs = log_rates(12, 16, walk=0) - 0.1 * law.dose
    logs[[1, 9], [2, 3]] = np.nan
    assert comparisons.COMPARISONS[name](LogRates(logs), law).value == pytest.approx(-0.1, abs=1e-6)


def test_the_dual_problem_gives_the_same_weights(monkeypatch):
    rng = np.random.default_rng(0)
    problem = (rng.normal(size=(12, 200)), rng.normal(size=12), 0.8)
    dual = comparisons.simplex_weights(*problem)
    monkeypatch.setattr(comparisons, "_MOST_DIRECT", 1000)
    np.testing.assert_allclose(dual, comparisons.simplex_weights(*problem), atol=1e-5)


def dense_covariance(untreated, weight):
    projection = untreated.fit.projection
    shared = np.kron(projection.features, projection.basis)
    total = (
        block_diag(*untreated.covariance) + shared @ np.linalg.inv(block_diag(*projection.prior_precision)) @ shared.T
    )
    return total + np.diag(1 / weight.ravel())


def dense_gls(covariance, response, columns, kept):
    units, periods = response.shape
    matrix = np.column_stack([*columns.reshape(len(columns), -1), np.tile(np.eye(periods), (units, 1))])[kept]
    weighted = np.linalg.solve(covariance[kept][:, kept], matrix)
    inverse = np.linalg.pinv(matrix.T @ weighted, hermitian=True)
    return inverse @ weighted.T @ response.ravel()[kept], inverse


def test_the_estimate_and_those_with_one_left_out_are_those_of_dense_algebra():
    untreated = Untreated.of(design(timing(12, 16, STAGGERED, {2: 0.4}), -0.1))
    study = EventStudy.of(untreated)
    covariance = dense_covariance(untreated, study.weight)
    for left_out, found in ((-1, study.estimate), *list(leave_one_out(study).items())[::5]):
        kept = np.repeat(np.arange(12) != left_out, 16)
        values, inverse = dense_gls(covariance, study.response, study.regressors, kept)
        assert found == pytest.approx((values[1:6].mean(), inverse[1:6, 1:6].mean() ** 0.5), rel=1e-4)


def test_own_effects_are_those_of_a_free_coefficient_for_each_touched_cell():
    law = timing(12, 16, STAGGERED)
    effect = Effect.of(design(law, -0.1, people=1e4), 0, 0)
    touched = np.flatnonzero(law.dose)
    covariance = dense_covariance(effect.untreated, effect.study.weight)
    values, inverse = dense_gls(covariance, effect.study.response, np.eye(192)[touched], np.ones(192, bool))
    means = np.array([(law.window & (law.cluster == unit)[:, None]).ravel()[touched] / 5 for unit in STAGGERED])
    np.testing.assert_allclose(effect.own.values, means @ values[: len(touched)], atol=1e-4)
    np.testing.assert_allclose(
        effect.own.covariance, means @ inverse[: len(touched), : len(touched)] @ means.T, rtol=0.01, atol=1e-7
    )


@pytest.mark.parametrize(("per_year", "periods"), [(1.0, 16), (4.0, 40)])
def test_a_placebo_is_estimated_as_the_real_law_is(per_year, periods):
    law = timing(6, periods, {0: 8, 1: 14}, {0: 0.3}, per_year)
    study = EventStudy.of(Untreated.of(design(replace(law, cluster=np.arange(12) // 2), 0.2)))
    sums = RunningSums.of(study.projection)
    assert sums.estimate(sums.residual_sums(study.response), study.design.timing) == pytest.approx(study.estimate)


def test_a_real_effect_leaks_into_neither_the_variances_nor_the_placebos():
    law = timing(20, 16, STAGGERED, {2: 0.4})
    plain = design(law)
    factors = np.where(law.dose > 0, np.random.default_rng(0).integers(2, 9, law.dose.shape), 1)
    changed = replace(plain, cells=replace(plain.cells, count=plain.cells.count * factors))
    first, second = (Effect.of(one, 60, 60, workers=1) for one in (plain, changed))
    assert second.estimate.value > 1
    np.testing.assert_array_equal(first.untreated.fit.variances, second.untreated.fit.variances)
    np.testing.assert_array_equal(first.placebos.values, second.placebos.values)


def test_the_estimate_is_the_average_that_its_weights_state():
    law = timing(20, 16, STAGGERED)
    own = np.linspace(-0.8, 0.6, 20)[:, None]
    growth = -0.03 * np.maximum(law.event_year + 1, 0)
    none, some = (EventStudy.of(Untreated.of(design(law, effect, people=1e6))) for effect in (0, own + growth))
    assert some.adopter_weights.sum() == pytest.approx(1)
    stated = some.adopter_weights @ own[law.adopters, 0] - 0.09
    assert some.estimate.value - none.estimate.value == pytest.approx(stated, abs=1e-3)


def test_a_prior_trend_is_seen_and_its_bias_is_as_stated():
    law = timing(20, 16, STAGGERED)
    study = EventStudy.of(Untreated.of(design(law)))
    drifting = replace(study, response=study.response + 0.04 * np.maximum(law.since + 6, 0))
    assert drifting.estimate.value - study.estimate.value == pytest.approx(0.04 * bias_of_drift(study))
    assert Leads.of(drifting).slope.value - Leads.of(study).slope.value == pytest.approx(0.04, abs=1e-4)
    assert Leads.of(drifting).p_value(1) < 0.001 < 0.05 < Leads.of(study).p_value(1)


def test_placebo_laws_differ_and_keep_the_pattern():
    law = timing(20, 30, {0: 10, 1: 10, 2: 14}, {2: 0.4})
    laws = invent_laws(design(law), 200, np.random.default_rng(0))
    assert len({one.start.tobytes() for one in laws}) == 200
    assert {tuple(np.diff(np.sort(one.start[one.adopters]))) for one in laws} == {(0, 4)}
    assert {one.share[one.start < 30].sum() for one in laws} == {0.4}
    assert len(invent_laws(design(timing(20, 30, {0: 10})), 1000, np.random.default_rng(0))) == 20 * 7


def test_few_events_and_suppressed_cells_give_no_large_bias():
    law = timing(300, 14, dict.fromkeys(range(0, 300, 2), 8))
    plain = design(law, np.log(0.7), people=0.8)
    count = plain.cells.count
    hidden = (count > 0) & (count < 10)
    assert hidden.mean() > 0.5
    cells = replace(plain.cells, count=np.where(hidden, 5.0, count), bounds=np.where(hidden, [[[1.0]], [[9.0]]], count))
    for one in (plain, replace(plain, cells=cells)):
        assert np.exp(EventStudy.of(Untreated.of(one)).estimate.value) == pytest.approx(0.7, abs=0.035)


def test_placebos_follow_a_bad_year_if_the_real_law_did():
    law = timing(40, 24, dict.fromkeys(range(6), 14))
    plain = design(law)
    assert Likeness.of(Untreated.of(plain)) is None
    count = plain.cells.count * np.where(law.since == -1, 1.3, 1)
    like = Likeness.of(Untreated.of(replace(plain, cells=replace(plain.cells, count=count))))
    logs = np.log(count / plain.cells.exposure)
    rises = logs[:, 1:] - logs[:, :-1] - (logs[:, 1:] - logs[:, :-1]).mean(axis=0)

    def last_rise(like):
        laws = [one for one in invent_laws(plain, 100, np.random.default_rng(0), like) if one.start.min() < 14]
        assert {len(one.adopters) for one in laws} == {6}
        return np.mean([rises[one.adopters, one.start.min() - 2] for one in laws])

    assert last_rise(like) > 0.02 > 2 * abs(last_rise(None))


def test_placebos_are_blocs_if_the_real_adopters_are():
    bloc = ["Connecticut", "Maine", "Massachusetts", "New Hampshire", "Vermont"]
    states = sorted(DIVISIONS)
    law = timing(len(states), 16, dict.fromkeys(map(states.index, bloc), 8))
    assert bloc_distances(states, np.arange(len(states)) % 10 == 0) is None
    distances = bloc_distances(states, law.adopting)
    assert np.isinf(bloc_distances([*states, "Guam"], np.append(law.adopting, False))[0, -1])
    panel = replace(design(law), bloc=distances)
    laws = invent_laws(panel, 50, np.random.default_rng(0), Likeness.of(Untreated.of(panel)))
    assert np.mean([distances[np.ix_(one.adopters, one.adopters)].mean() for one in laws]) < distances.mean() / 2
    assert len({at for one in laws for at in one.adopters}) > 35
    assert Effect.of(panel, 50, 0, workers=1).critical >= stats.t.ppf(0.975, 8)


def test_a_long_rise_before_the_law_widens_the_interval_by_its_size():
    law = timing(40, 24, dict.fromkeys(range(20), 14))
    plain = design(law, people=1e4)
    rise = 0.1 * np.clip(law.since + 7, 0, 6)
    risen = Effect.of(replace(plain, cells=replace(plain.cells, count=plain.cells.count * np.exp(rise))), 0, 0)
    # Half of the clusters rose by 0.6, so the adopters rose by 0.3 against the mean of all.
    assert prior_swing(risen.untreated, np.full(20, 1 / 20)) == pytest.approx(0.3, abs=0.03)
    assert risen.critical * risen.estimate.error >= 1.96 * np.hypot(risen.study.estimate.error, risen.misfit) * 0.999
    assert risen.misfit > 10 * Effect.of(plain, 0, 0).misfit


def test_a_drift_across_the_map_is_not_taken_for_the_effect_of_a_blocs_law():
    states = sorted(DIVISIONS)
    distance = state_distances(states)[states.index("Maine")]
    law = timing(len(states), 30, dict.fromkeys(np.argsort(distance)[:30].tolist(), 22))
    divisions = np.unique([DIVISIONS[state] for state in states], return_inverse=True)[1]
    plain = replace(design(law), regions=(divisions,))
    walk = np.random.default_rng(0).normal(0, 0.08, 30).cumsum()
    count = plain.cells.count * np.exp(np.outer(np.exp(-((distance / 2000) ** 2)), walk))
    drifting = replace(plain, cells=replace(plain.cells, count=count))
    apart, near = (EventStudy.of(Untreated.of(replace(drifting, nearness=own))) for own in (None, nearness(states)))
    assert abs(near.estimate.value) < min(1.96 * near.estimate.error, abs(apart.estimate.value))


def test_units_share_the_nearness_of_their_state():
    features = nearness(["Maine", "Maine", "Vermont", "Oregon", None, "Guam"])
    assert (features[0] == features[1]).all()
    assert features[0] @ features[2] > 0 > features[0] @ features[3]
    assert not features[4:].any()
    assert nearness(["Ohio", "Ohio", None]).shape == (3, 0)


def test_placebos_widen_the_models_interval_and_never_narrow_it():
    values = np.linspace(-1, 1, 100)[:, None]
    assert Placebos(values, np.ones((100, 1)), 50).critical() == pytest.approx(1.96, abs=1e-3)
    assert Placebos(3 * values, np.ones((100, 1)), 50).critical() == pytest.approx(2.88, abs=0.02)
