import jax
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.tsa.vector_ar import vecm

import jts
from tests import oracles

DANISH = sm.datasets.danish_data.load().data[["lrm", "lry", "ibo", "ide"]].to_numpy()
CASES = {
    "none": "n",
    "restricted_constant": "ci",
    "constant": "co",
    "restricted_trend": "coli",
    "trend": "colo",
}


@pytest.mark.parametrize("case", CASES)
def test_vecm_equals_statsmodels(case):
    model = jts.VECM(diff_lags=2, rank=2, deterministic=case, seasons=4)
    fit = model.fit(DANISH)
    expected = vecm.VECM(DANISH, k_ar_diff=2, coint_rank=2, deterministic=CASES[case], seasons=4).fit()
    assert_allclose(fit.params.alpha, expected.alpha, rtol=1e-6)
    assert_allclose(
        fit.params.beta, np.vstack([expected.beta, expected.det_coef_coint]), rtol=1e-6, atol=1e-9
    )
    assert_allclose(np.hstack(fit.params.gamma), expected.gamma, rtol=1e-5)
    assert_allclose(fit.log_likelihood, expected.llf)
    assert_allclose(
        fit.forecast(6, parameter_uncertainty=False).interval(), expected.predict(6, 0.05)[1:], rtol=1e-6
    )
    if case == "restricted_trend":
        assert_allclose(fit.stderr.alpha, expected.stderr_alpha, rtol=1e-5)
        # Above rank 1, statsmodels lays the errors of beta out in another order.
        theirs = np.sort(np.r_[expected.stderr_beta, expected.stderr_det_coef_coint], None)
        assert_allclose(np.sort(fit.stderr.beta, None), theirs, rtol=1e-5)
        assert_allclose(np.hstack(fit.stderr.gamma), expected.stderr_gamma, rtol=1e-5)
        assert_allclose(fit.var_params.ar, expected.var_rep, rtol=1e-5)
        assert_allclose(fit.irf(5, orthogonal=True), expected.irf(5).orth_irfs, rtol=1e-5)
        assert_allclose(
            fit.whiteness(12, adjusted=False).pvalue, expected.test_whiteness(12).pvalue, rtol=1e-5
        )
        assert_allclose(
            model.log_likelihood(model.constrain(model.unconstrain(fit.params)), DANISH), expected.llf
        )


@pytest.mark.filterwarnings("ignore:Casting complex:numpy.exceptions.ComplexWarning:statsmodels")
def test_johansen_equals_statsmodels_and_plain_canonical_correlations():
    result, expected = (
        jts.stats.johansen(np.stack([DANISH, DANISH * [1e9, 1, 1e-9, 1]]), 1, "constant", small_sample=False),
        vecm.coint_johansen(DANISH, 0, 1),
    )
    assert_allclose(result.trace, [expected.lr1] * 2, rtol=1e-6)
    assert_allclose(result.max_eigen, [expected.lr2] * 2, rtol=1e-6)
    assert ((result.trace_pvalue[0] < 0.05) == (expected.lr1 > expected.cvt[:, 1])).all()
    assert list(result.rank()) == [1, 1]
    bases = [np.linalg.qr(x - x.mean(0))[0] for x in (np.diff(DANISH, axis=0), DANISH[:-1])]
    assert_allclose(
        jts.stats.johansen(DANISH, 0, "constant").eigenvalues, np.linalg.svdvals(bases[0].T @ bases[1]) ** 2
    )


@pytest.mark.parametrize(("k", "length", "count"), [(2, 500, 3000), (13, 3000, 400)])
@pytest.mark.parametrize("case", CASES)
def test_size_by_simulation(case, k, length, count):
    rng, time = np.random.default_rng(0), np.arange(length)[:, None]
    drift = {"constant": 1, "restricted_trend": 1, "trend": time / 50}.get(case, 0)
    walks = (rng.standard_normal((count, length, k)) + drift).cumsum(1)
    result = jts.stats.johansen(walks, 0, case, small_sample=k < 10)
    tolerance = 0.005 + 3 * (0.05 * 0.95 / count) ** 0.5
    assert_allclose((result.trace_pvalue[:, 0] < 0.05).mean(), 0.05, atol=tolerance)
    assert_allclose((result.max_eigen_pvalue[:, 0] < 0.05).mean(), 0.05, atol=tolerance)


def test_the_small_sample_option_restores_the_size():
    walks = np.random.default_rng(0).standard_normal((1000, 250, 13)).cumsum(1)
    sizes = [
        (jts.stats.johansen(walks, 1, "none", small_sample=flag).rank() > 0).mean() for flag in (False, True)
    ]
    assert 0.025 < sizes[1] < 0.08 < 0.3 < sizes[0]


@pytest.mark.slow
def test_a_walk_and_its_noisy_twin():
    noise = np.random.default_rng(0).normal(size=(1000, 2))
    pair = noise[:, :1].cumsum(0) + noise * [0, 1]
    assert jts.stats.johansen(pair).rank() == 1
    fit = jts.VECM().fit(pair)
    assert_allclose(fit.params.beta[:2, 0], [1, -1], atol=0.01)
    assert_allclose(fit.stderr.beta[:2], vecm.VECM(pair, deterministic="coli").fit().stderr_beta)
    assert not fit.is_stable
    assert "Cointegrating relation 1" in fit.summary()
    paths = jts.VECM().simulate(jax.random.key(0), fit.params, 500)
    assert np.std(paths[:, 0] - paths[:, 1]) < 1.3 < np.std(paths[:, 0])
    with pytest.warns(jts.FitWarning, match="collinear"):
        assert jts.stats.johansen(pair[:, [0, 0]]).rank() == -1


@pytest.mark.parametrize("rank", [0, 4])
def test_the_extreme_ranks_are_plain_vars(rank):
    fit = jts.VECM(1, rank, "constant").fit(DANISH)
    expected = sm.tsa.VAR(DANISH).fit(2) if rank else sm.tsa.VAR(np.diff(DANISH, axis=0)).fit(1)
    assert_allclose(fit.log_likelihood, expected.llf)


@pytest.mark.usefixtures("x64")
@pytest.mark.slow
def test_gradients():
    oracles.assert_gradient(
        lambda y: jts.VECM().fit(y).params.alpha.sum() + jts.stats.johansen(y).trace_pvalue[0],
        100 * DANISH[:, :3],
    )
