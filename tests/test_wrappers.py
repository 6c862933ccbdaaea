"""BoxCox, Ensemble and Calibrated, mostly around a forecaster whose answers are known."""

import dataclasses
import io

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jts
from jts._execution.execute import namespace
from jts.compose.phases import ByPhase

RNG = np.random.default_rng(0)
WALKS = RNG.normal(size=(1500, 56)).cumsum(1)
KEY = jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class Walk:
    """A random walk with steps of a given size. It fails on a series that ends above its `limit`."""

    size: float = 1.0
    bias: float = 0.0
    limit: float = np.inf

    def fit(self, y, exog=None, *, time_axis=None):
        return WalkFit(self, y[..., -1])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class WalkFit:
    model: Walk = dataclasses.field(metadata={"static": True})
    last: np.ndarray

    @property
    def status(self):
        return (self.last > self.model.limit) * int(jts.Status.NON_FINITE)

    def forecast(self, steps, exog=None):
        last = namespace(self.last).where(self.status, np.nan, self.last + self.model.bias)
        mean = last[..., None].repeat(steps, -1)
        return jts.Forecast(
            mean, 0 * mean + self.model.size * np.broadcast_to(np.arange(1, steps + 1) ** 0.5, mean.shape)
        )

    def simulate(self, key, steps, exog=None, *, paths=None):
        noise = np.random.default_rng(0).normal(size=(*self.last.shape, paths, steps))
        return self.forecast(1).mean[..., None] + self.model.size * noise.cumsum(-1)

    def update(self, y, exog=None, *, time_axis=None):
        return self.model.fit(y)


def coverage(fit, actual, level=0.95):
    lower, upper = fit.forecast(actual.shape[-1]).interval(level)
    return np.mean((lower <= actual) & (actual <= upper))


class TestBoxCox:
    def test_the_logarithm_gives_a_lognormal_forecast(self):
        forecast = jts.BoxCox(Walk(0.2), 0).fit([3.0, 5.0]).forecast(4)
        exact = stats.lognorm(0.2 * np.arange(1, 5) ** 0.5, scale=5)
        assert_allclose([forecast.mean, forecast.std], [exact.mean(), exact.std()], rtol=1e-6)
        assert_allclose(forecast.interval(0.95), exact.interval(0.95))

    def test_each_series_gets_the_power_that_evens_its_spread(self):
        level, noise = np.linspace(10, 300, 400), RNG.normal(size=400)
        panel = [level * (1 + 0.1 * noise), level + level**0.5 * noise, level + 3 * noise, noise]
        assert_allclose(jts.BoxCox(Walk()).fit(panel, time_axis=1).power, [0, 0.5, 1, 1], atol=0.16)

    def test_non_negative_data_keeps_its_sign(self):
        fit = jts.BoxCox(Walk(3), 0.5).fit([0, 4, 1])
        assert fit.forecast(3).interval()[0].min() == 0 == fit.simulate(KEY, 3, paths=50).min()


class TestEnsemble:
    def test_it_averages_and_adds_the_disagreement(self):
        forecast = jts.Ensemble([Walk(1), Walk(3, bias=4)], [3, 1]).fit([1.0, 2.0]).forecast(1)
        std = np.sqrt(1.5**2 + 0.75 * 1**2 + 0.25 * 3**2)
        assert_allclose(
            [forecast.mean, forecast.std, forecast.quantile(0.9)],
            np.c_[[3, std, stats.norm.ppf(0.9, 3, std)]],
        )

    def test_the_others_carry_on_where_one_fails(self):
        with pytest.warns(jts.FitWarning):
            fit = jts.Ensemble([Walk(bias=2, limit=5), Walk(limit=10)]).fit(
                [[0, 1], [0, 7], [0, 20]], time_axis=1
            )
        assert_allclose(fit.weights, [[0.5, 0.5], [0, 1], [0, 0]])
        assert_allclose(fit.forecast(1).mean[:, 0], [2, 7, np.nan])
        assert fit.converged.tolist() == [True, True, False]


class TestCalibrated:
    @pytest.mark.parametrize("size", [0.4, 2.5])
    @pytest.mark.parametrize("level", [0.5, 0.95])
    def test_wrong_widths_are_corrected_over_a_panel(self, size, level):
        fit = jts.Calibrated(Walk(size), 6).fit(WALKS[:, :50], time_axis=1)
        assert abs(coverage(fit, WALKS[:, 50:], level) - level) < 0.03

    def test_one_series_at_a_time_is_corrected_too(self):
        model = jts.Calibrated(Walk(0.4), 6)
        assert 0.88 < np.mean([coverage(model.fit(y[:50]), y[50:]) for y in WALKS[:200]]) < 0.98

    def test_a_series_too_short_to_backtest_keeps_its_own_intervals(self):
        found, own = (model.fit(WALKS[0, :3]).forecast(8) for model in (jts.Calibrated(Walk(), 8), Walk()))
        assert_allclose(found.interval(), own.interval())


def test_phases_stay_in_step_through_uneven_updates():
    y = np.arange(24.0).reshape(2, 12) ** 1.5
    fit = ByPhase(Walk(), 4).fit(y[:, :7], time_axis=1)
    assert_allclose(fit.forecast(6).mean, y[:, [3, 4, 5, 6, 3, 4]])
    later = fit.update([y[0, 7:12], y[1, 7:9]]).forecast(5).mean
    assert_allclose(later, [y[0, [8, 9, 10, 11, 8]], y[1, [5, 6, 7, 8, 5]]])


NESTED = jts.Calibrated(jts.Ensemble([jts.BoxCox(Walk(0.02), 0), Walk(bias=1)]), 4)


def test_nested_paths_follow_the_forecast():
    fit = NESTED.fit(100 + WALKS[:3], time_axis=1)
    inside = [
        (fit.simulate(KEY, 4, paths=4000) < fit.forecast(4).quantile(p)[:, None]).mean()
        for p in (0.1, 0.5, 0.975)
    ]
    assert_allclose(inside, [0.1, 0.5, 0.975], atol=0.01)


@pytest.mark.usefixtures("x64")
def test_gradients_through_nested_wrappers_equal_finite_differences():
    def upper(y):
        return NESTED.fit(y, time_axis=1).forecast(4).quantile(0.9).sum()

    y, direction = 100 + WALKS[:5, :16], 1e-6 * RNG.normal(size=(5, 16))
    expected = (upper(y + direction) - upper(y - direction)) / 2
    assert_allclose((jax.jit(jax.grad(upper))(jnp.asarray(y)) * direction).sum(), expected, rtol=1e-4)


def test_wrappers_keep_labels_update_and_save():
    frame = pd.DataFrame(100 + WALKS[:2].T, pd.period_range("2020", periods=56, freq="M"), ["a", "b"])
    fit = (
        jts.Calibrated(jts.Ensemble([jts.BoxCox(jts.ETS()), jts.ETS()]), 2).fit(frame[:-2]).update(frame[-2:])
    )
    assert fit.forecast(2).mean.index[0] == frame.index[-1] + 1
    assert_allclose(fit["b"].forecast(2).mean, fit.forecast(2).mean["b"])
    jts.save(file := io.BytesIO(), fit)
    chex.assert_trees_all_equal(jts.load(io.BytesIO(file.getvalue())), fit)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jts.BoxCox(Walk(), -1), "power"),
        (lambda: jts.Ensemble([]), "one or more"),
        (lambda: jts.Ensemble([Walk()], [0]), "positive"),
        (lambda: jts.Calibrated(jts.VAR(1), 2), "one variable"),
    ],
)
def test_mistakes_name_the_argument(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_model_gains_nothing_by_failing_on_hard_windows():
    panel = np.array([[0, 1, 2, 3], [0, 1, 9, 99.0]])
    with pytest.warns(jts.FitWarning):
        result = jts.backtest({"shy": Walk(bias=-1, limit=5), "sound": Walk()}, panel, horizon=1, time_axis=1)
    assert_allclose(result.to_frame()[["mae", "mase", "missing"]], [[2, 2, 0.5], [1, 1, 0]])
    assert result.best().tolist() == ["sound", None]
