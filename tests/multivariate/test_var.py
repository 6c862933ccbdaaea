import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
import statsmodels.api as sm
from numpy.testing import assert_allclose

import jts
from jts import Status
from tests import oracles
from tests.oracles import Y, Z

MACRO = np.diff(
    np.log(sm.datasets.macrodata.load().data[["realgdp", "realcons", "realinv", "realgovt"]].to_numpy()),
    axis=0,
)
DATA, EXOG = MACRO[:, :3], MACRO[:, 3:]


def stacked(params, terms):
    return (
        np.vstack([params.intercept, params.trend])[:terms].tolist()
        + np.vstack([params.exog.T, *params.ar.mT]).tolist()
    )


@pytest.mark.parametrize(("trend", "exog"), [("n", None), ("c", None), ("ct", EXOG)])
def test_estimates_and_forecasts_equal_statsmodels(trend, exog):
    fit, expected = jts.VAR(2, trend).fit(DATA, exog), sm.tsa.VAR(DATA, exog).fit(2, trend=trend)
    terms, future = ["n", "c", "ct"].index(trend), None if exog is None else exog[:5]
    assert_allclose(stacked(fit.params, terms), expected.params)
    assert_allclose(stacked(fit.stderr, terms), expected.stderr)
    assert_allclose(fit.residual_cov, expected.sigma_u)
    assert_allclose(
        [fit.log_likelihood, fit.aic, fit.bic, fit.hqic, fit.fpe],
        [expected.llf, expected.aic, expected.bic, expected.hqic, expected.fpe],
    )
    assert_allclose(fit.residuals[2:], expected.resid)
    forecast = fit.forecast(5, future, parameter_uncertainty=False)
    assert_allclose(forecast.mean, expected.forecast(DATA, 5, future))
    assert_allclose(forecast.cov, expected.mse(5))


def test_analysis_equals_statsmodels():
    fit, expected = jts.VAR(2).fit(DATA), sm.tsa.VAR(DATA).fit(2)
    responses = expected.irf(6)
    assert_allclose(stacked(fit.pvalues, 1), 2 * scipy.stats.t.sf(abs(expected.tvalues), expected.df_resid))
    assert_allclose(fit.irf(6), responses.irfs)
    assert_allclose(fit.irf(6, orthogonal=True, cumulative=True), responses.orth_cum_effects)
    assert_allclose(fit.fevd(6), expected.fevd(6).decomp.transpose(1, 0, 2))
    assert_allclose(fit.residual_corr, expected.resid_corr)
    assert_allclose(np.sort(abs(fit.roots.ar)), np.sort(abs(expected.roots)))
    assert fit.is_stable
    for ours, theirs in [
        (fit.granger(1, small_sample=False), expected.test_causality([0, 2], 1)),
        (fit.granger([1, 2], 0, small_sample=False), expected.test_causality(0, [1, 2])),
        (fit.instantaneous_causality(1, small_sample=False), expected.test_inst_causality(1)),
        (fit.whiteness(12, adjusted=False), expected.test_whiteness(12)),
        (fit.normality(small_sample=False), expected.test_normality()),
    ]:
        assert_allclose([ours.statistic, ours.pvalue], [theirs.test_statistic, theirs.pvalue], rtol=1e-6)
    ours, theirs = fit.whiteness(12), expected.test_whiteness(12, adjusted=True)
    assert_allclose([ours.statistic, ours.df], [theirs.test_statistic, theirs.df])
    assert_allclose(ours.pvalue, theirs.pvalue, rtol=0.5)


def test_causality_tests_equal_a_multivariate_analysis_of_variance():
    fit, regressors = jts.VAR(3).fit(MACRO), np.c_[np.ones(199), MACRO[2:-1], MACRO[1:-2], MACRO[:-3]]

    def wilks(targets, regressors, tested):
        hypothesis = [("", np.eye(regressors.shape[1])[tested])]
        table = sm.MANOVA(targets, regressors).mv_test(hypothesis).results[""]["stat"]
        return table.loc["Wilks' lambda", ["F Value", "Pr > F", "Num DF"]].to_numpy(float)

    assert_allclose(jax.tree.leaves(fit.granger(0)), wilks(MACRO[3:, 1:], regressors, [1, 5, 9]))
    expected = wilks(MACRO[3:, :3], np.c_[regressors, MACRO[3:, 3]], [13])
    assert_allclose(jax.tree.leaves(fit.instantaneous_causality(3)), expected)


@pytest.mark.slow
def test_tests_of_the_parameters_ignore_updates():
    fit = jts.VAR(2).fit(DATA)
    updated = fit.update(DATA)
    chex.assert_trees_all_close(updated.instantaneous_causality(1), fit.instantaneous_causality(1))
    chex.assert_trees_all_equal((updated.granger(1), updated.stderr), (fit.granger(1), fit.stderr))
    assert (fit.whiteness(12).df, updated.whiteness(12).df, fit.update(DATA[:50]).whiteness(12).df) == (
        90,
        108,
        108,
    )


def test_order_selection_equals_statsmodels():
    chosen, expected = jts.var.select_order(DATA, 8), sm.tsa.VAR(DATA).select_order(8)
    assert_allclose(chosen.table.T, [expected.ics[name] for name in ("aic", "bic", "hqic", "fpe")])
    assert [chosen.aic, chosen.bic, chosen.hqic, chosen.fpe] == [
        expected.aic,
        expected.bic,
        expected.hqic,
        expected.fpe,
    ]


@pytest.mark.slow
def test_gaps_drop_rows_and_forecasts_bridge_them():
    y = DATA.copy()
    y[:3], y[50, 1], y[-1, 0] = np.nan, np.nan, np.nan
    model = jts.VAR(2)
    fit = model.fit(y)
    rows = np.c_[np.ones(200), y[1:-1], y[:-2], y[2:]]
    rows = rows[np.isfinite(rows).all(1)]
    assert fit.nobs == len(rows) == 193
    assert_allclose(stacked(fit.params, 1), np.linalg.lstsq(rows[:, :7], rows[:, 7:])[0])
    assert_allclose(model.log_likelihood(fit.params, y), fit.log_likelihood)
    tail = np.r_[y[-4:].ravel(), np.full(3, np.nan)]
    mean, cov = oracles.conditional(
        tail, *oracles.varma_moments(fit.params, 5), np.flatnonzero(~np.isnan(tail)), np.arange(12, 15)
    )
    whole = model.filter(fit.params, y)
    assert_allclose(fit.forecast(1).mean[0], mean)
    assert_allclose(whole.forecast(1).cov[0], cov)
    updated = model.filter(fit.params, y[:51]).update(y[51:-2]).update(y[-2]).update(y[-1])
    assert updated.nobs == whole.nobs
    assert_allclose(updated.log_likelihood, whole.log_likelihood)
    chex.assert_trees_all_close(updated.forecast(1), whole.forecast(1))


@pytest.mark.slow
def test_scales_that_differ_by_1e9_give_the_same_tests():
    fits = jts.VAR(2).fit(np.stack([DATA, DATA * [1e9, 1, 1e-9]]))
    for test in (fits.granger(1), fits.whiteness(12), fits.normality(), fits.instantaneous_causality(1)):
        assert_allclose(*test.statistic)
    assert fits.is_stable.all()


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e9), (np.float64, 1e75)])
def test_roots_do_not_depend_on_units(dtype, scale):
    model, units = jts.VAR(1), np.array([scale, 1 / scale])
    ar = np.array([[[0.5, 0.4], [0.6, 0.3]], [[0.9, 0.4], [0.6, 0.3]], [[0.5, 0.4], [0, -1.25]]])
    params = model.params(ar=(ar * units[:, None] / units)[:, None])
    params = jax.tree.map(lambda x: x.astype(dtype), params)
    expected = np.sort(1 / np.abs(np.linalg.eigvals(ar)))
    assert_allclose(np.abs(model.roots(params).ar), expected, rtol=1e-5)
    assert list(model.is_stable(params)) == [True, False, False]


def test_bad_systems_get_a_status():
    infinite = np.c_[Z, Y]
    infinite[3, 0] = np.inf
    systems = np.stack(
        [
            np.c_[Z, 2 * Z],
            np.c_[Z, np.full(12, 0.3)],
            infinite,
            np.c_[Z, np.where(Y > 10, Y, np.nan)],
            np.c_[Z, Y],
        ]
    )
    with pytest.warns(jts.FitWarning, match="collinear"):
        fits = jts.VAR(1).fit(systems)
    assert list(fits.status) == [
        Status.DEGENERATE,
        Status.DEGENERATE,
        Status.NON_FINITE,
        Status.TOO_SHORT,
        Status.OK,
    ]
    for result in fits.aic, fits.forecast(2).mean, fits.irf(2)[:, 1:], fits.stderr.ar:
        assert np.isnan(result[:4]).all()
        assert np.isfinite(result[4]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jts.VAR(4).fit(np.c_[Z, Y]), "fewer lags"),
        (lambda: jts.var.select_order(np.c_[Z, Y], 4), "`max_lags`"),
        (lambda: jts.VAR(1).fit(DATA.T), "transpose"),
        (lambda: jts.VAR(1).fit(Y), "column per variable"),
        (lambda: jts.VARMA(1, 1).fit(DATA, method="ols"), "`method`"),
        (lambda: jts.VAR(1).fit(DATA, max_steps=3), "exact"),
        (lambda: jts.VAR(1).params(cov=[[1, 3], [3, 1]]), "definite"),
        (lambda: jts.VAR(2).fit(DATA).granger("gdp"), "`cause`"),
        (lambda: jts.VAR(2).fit(DATA).update(DATA[:3], time_axis=1), "`time_axis`"),
        (
            lambda: jts.VAR(1).fit(DATA, EXOG, method="exact", start=jts.VAR(1).params(cov=np.eye(3))),
            "`exog`",
        ),
        (lambda: jts.VAR(900).ma_weights(jts.VAR(900).params(cov=np.eye(3)), 2), "limit"),
    ],
)
def test_mistakes_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_bootstrap_bands_match_the_asymptotic_errors():
    y = oracles.varma_sample(500, [[[0.5, 0.2], [0, 0.3]]])
    fit = jts.VAR(1).fit(y)
    lower, upper = fit.irf_bands(jax.random.key(0), 3, orthogonal=True, draws=1000)
    assert_allclose(
        (upper - lower) / 3.92, sm.tsa.VAR(y).fit(1).irf(3).stderr(orth=True), rtol=0.2, atol=1e-12
    )
    assert ((lower <= fit.irf(3, orthogonal=True)) & (fit.irf(3, orthogonal=True) <= upper)).all()


@pytest.mark.usefixtures("x64")
@pytest.mark.slow
def test_gradients_through_the_fit():
    systems = 100 * np.stack([DATA[:40, :2], DATA[40:80, :2], np.ones((40, 2))])
    systems[1, -1, 0], systems[2] = np.nan, np.nan

    def score(y):
        fits = jax.vmap(jts.VAR(1).fit)(y)
        return jnp.nansum(fits.forecast(2).interval()[0]) + jnp.nansum(fits.irf(2, orthogonal=True))

    assert (oracles.assert_gradient(score, systems)[2] == 0).all()
