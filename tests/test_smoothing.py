import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import jts
from tests import oracles

PANEL = oracles.with_gaps(oracles.arma_panel(4, 90), 0.15)
PANEL[0], PANEL[1, :20] = oracles.arma_panel(1, 90)[0], np.nan
FRAME = pd.DataFrame(PANEL.T)


@pytest.mark.parametrize(
    ("window", "center", "least"),
    [(1, False, None), (4, True, None), (7, True, 3), (30, False, 0), (200, False, 1)],
)
def test_sma_equals_pandas(window, center, least):
    expected = FRAME.rolling(window, least, center).mean()
    assert_allclose(jts.sma(PANEL.T, window, center=center, min_periods=least, time_axis=0), expected)


@pytest.mark.parametrize(("size", "least"), [(3, None), (5, 2), (75, 10)])
def test_wma_weighs_the_newest_point_most(size, least):
    def average(window):
        weights = np.arange(1, size + 1)[-len(window) :] * ~np.isnan(window)
        return np.nansum(weights * window) / weights.sum()

    assert_allclose(
        jts.wma(PANEL, size, min_periods=least, time_axis=1).T,
        FRAME.rolling(size, least).apply(average, raw=True),
    )


@pytest.mark.parametrize("smooth", [lambda y: jts.sma(y, 2), lambda y: jts.wma(y, [1, 1])])
def test_nothing_outlives_its_window(smooth):
    assert_allclose(smooth([1e17, 1, 2, 3, 4, 5]), [np.nan, 5e16, 1.5, 2.5, 3.5, 4.5])
    assert_allclose(smooth([1, np.inf, 2, 3, 4]), [np.nan, np.inf, np.inf, 2.5, 3.5])
    assert_allclose(smooth([1, np.nan, 2, 3, 4]), [np.nan, np.nan, np.nan, 2.5, 3.5])


@pytest.mark.parametrize(
    ("adjust", "ignore_na", "least"), list(itertools.product([True, False], [True, False], [0, 5]))
)
def test_exponential_moments_equal_pandas(adjust, ignore_na, least):
    options = dict(span=7, adjust=adjust, ignore_na=ignore_na, min_periods=least)
    expected = FRAME.ewm(**options)
    assert_allclose(jts.ewma(FRAME, **options), expected.mean())
    assert_allclose(jts.ewm_var(FRAME, **options), expected.var())
    if not least:
        pd.testing.assert_frame_equal(jts.ewm_cov(FRAME, **options), expected.cov())
        assert_allclose(jts.ewm_corr(FRAME, **options), expected.corr())


@pytest.mark.parametrize("rate", [{"alpha": 1}, {"com": 3}, {"halflife": 2.5}])
def test_each_rate_keyword(rate):
    assert_allclose(jts.ewm_std(FRAME, bias=True, **rate), FRAME.ewm(**rate).std(bias=True))


def test_ewma_across_a_gap():
    last = [
        jts.ewma([2, np.nan, 8], alpha=0.5, adjust=a, ignore_na=i)[-1]
        for a in (True, False)
        for i in (False, True)
    ]
    assert_allclose(last, [6.8, 6, 6, 5])


def test_adjust_is_adams_bias_correction():
    ema = optax.ema(0.9, debias=True)
    y = jnp.asarray(PANEL[0])
    expected = jax.lax.scan(lambda state, x: ema.update(x, state)[::-1], ema.init(y[0]), y)[1]
    assert_allclose(jts.ewma(y, decay=0.9), expected, rtol=1e-5)


def test_a_long_series_equals_pandas():
    y = oracles.with_gaps(np.random.default_rng(0).normal(size=1_200_001), 0.01)
    y[:100_000] = np.nan
    assert_allclose(jts.sma(y, 30, min_periods=9), pd.Series(y).rolling(30, 9).mean(), atol=1e-10)
    weighted = signal.lfilter([3, 2, 1], 6, y)
    assert_allclose(jts.wma(y, 3), weighted, atol=1e-10)
    for gap, spike in (0, 0), (9000, 0), (0, 1e250):
        y[500_000 : 500_000 + gap], y[700_000::100_001] = np.nan, spike
        assert_allclose(jts.ewma(y, alpha=0.1), pd.Series(y).ewm(alpha=0.1).mean(), atol=1e-10)


def test_a_long_variance_equals_pandas():
    y = oracles.with_gaps(np.random.default_rng(0).normal(size=300_001), 0.01)
    assert_allclose(jts.ewm_var(y, alpha=0.3), pd.Series(y).ewm(alpha=0.3).var())


def test_variances_hold_at_a_large_level():
    steps = np.round(PANEL[2] * 64) / 64
    assert_allclose(jts.ewm_var(steps + 1e9, alpha=0.1), jts.ewm_var(steps, alpha=0.1), rtol=1e-12)
    assert (jts.ewm_var(np.full(90, 1e9 + 0.1), alpha=0.1)[1:] == 0).all()


def test_a_stream_matches_the_whole_history():
    options = dict(alpha=np.array([0.1, 0.2, 0.3, 0.4]), min_periods=2)
    stream = jts.EWMStream.start(**options).update(PANEL[:, :50]).update(PANEL[:, 50:51]).update(PANEL[:, 51])
    assert_allclose(stream.mean, jts.ewma(PANEL, time_axis=1, **options)[:, 51])
    step = jax.jit(jts.EWMStream.update)
    for column in PANEL.T[52:]:
        stream = step(stream, column)
    assert_allclose(
        stream.var, [FRAME[i].ewm(alpha=a).var().iloc[-1] for i, a in enumerate(options["alpha"])], rtol=1e-4
    )


def test_an_infinity_spoils_no_gradient_of_shared_weights():
    panel = jnp.array([[1, 2, 3, 4], [1, 2, 3, jnp.inf]])
    assert_allclose(jax.grad(lambda b: jts.lfilter(b, 1, panel, time_axis=1)[0, -1])(jnp.ones(2)), [4, 3])
    assert_allclose(jax.grad(lambda w: jts.wma(panel, w, time_axis=1)[0, -1])(jnp.ones(2)), [-0.25, 0.25])


def test_float32_weights_sum_to_one_and_survive_a_long_gap():
    level = np.full(20_000, 1e4, np.float32)
    assert_allclose(jts.ewma(level, alpha=1e-5, adjust=False), level, rtol=1e-6)
    y = np.r_[1, 3, 2, [np.nan] * 30, 5].astype(np.float32)
    assert_allclose(jts.ewm_var(y, alpha=0.5)[-1], pd.Series(y).ewm(alpha=0.5).var().iloc[-1], rtol=1e-5)


def test_a_stream_matches_series_by_label():
    wide = pd.DataFrame({"b": [1.0, 4, 2, 8], "a": [10.0, 30, 20, np.nan]})
    stream = jts.EWMStream.start(2, alpha=0.3).update(wide[:2])
    long = stream.update(wide[2:].unstack().dropna())
    pd.testing.assert_series_equal(long.mean, wide.ewm(alpha=0.3).mean().iloc[-1], check_names=False)
    later = long.update(pd.DataFrame({"a": [7.0]}))
    assert_allclose(later.mean["a"], pd.Series([10, 30, 20, 7]).ewm(alpha=0.3).mean().iloc[-1])
    with pytest.raises(ValueError, match="earlier data lacked: B"):
        stream.update(wide[2:].rename(columns={"b": "B"}))
    with pytest.raises(ValueError, match="`alpha` has no row for a"):
        jts.ewma(wide, alpha=pd.Series({"b": 0.3}))


@pytest.mark.parametrize(("b", "a"), [([1, 0.4], [2, -1]), ([0.3], [1, -0.5, 0.3]), ([1, 2, 3], 1)])
def test_lfilter_equals_scipy(b, a):
    y = PANEL[0].copy()
    y[70] = np.nan
    assert_allclose(jts.lfilter(b, a, np.r_[np.nan, y]), np.r_[np.nan, signal.lfilter(b, a, y)])


def test_recurrences_of_a_long_series():
    y, a = np.random.default_rng(0).normal(size=70_003), [1, -0.5, 0.3]
    with jax.enable_x64(True):
        filtered, summed = jax.jit(lambda y: (jts.lfilter([1], a, y), jts.integrate(y, 0.0)))(y)
    assert_allclose(filtered, signal.lfilter([1], a, y), atol=1e-12)
    assert_allclose(summed, np.r_[0, y.cumsum()], atol=1e-9)


@pytest.mark.parametrize(("d", "lag"), [(1, 1), (3, 1), (2, 4)])
def test_integrate_inverts_diff(d, lag):
    panel = oracles.arma_panel(2, 30)
    initial = np.stack([panel[0, : d * lag], panel[1, 5 : 5 + d * lag]])
    panel[1, :5] = np.nan
    expected = panel
    for _ in range(d):
        expected = expected[:, lag:] - expected[:, :-lag]
    changes = jts.diff(panel, d, lag=lag, time_axis=1)
    assert_allclose(changes, expected)
    assert_allclose(jts.integrate(changes, initial, d, lag=lag, time_axis=1), panel)


def test_a_gap_spoils_only_its_own_season_of_an_integral():
    assert_allclose(jts.integrate([1, np.nan, 1, 1], [0, 5], lag=2), [0, 5, 1, np.nan, 2, np.nan])


@pytest.mark.usefixtures("x64")
def test_gradients_are_right_and_finite_across_gaps():
    def loss(x):
        y, rate, weights = x
        parts = [
            jts.sma(y, 4, time_axis=1),
            jts.wma(y, weights, min_periods=1, time_axis=1),
            jts.ewma(y, alpha=rate, time_axis=1),
            jts.ewm_std(y, halflife=rate, time_axis=1),
            jts.ewm_corr(y.T, span=9 * rate[0] + 5),
            jts.lfilter(weights, jnp.append(1, rate[0]), y, time_axis=1),
            jts.diff(y, 2, time_axis=1),
            jts.wma(y, weights, time_axis=1),
            jts.integrate(y, rate, time_axis=1) / 100,
        ]
        return sum(jnp.nansum(part**2) for part in parts)

    oracles.assert_gradient(loss, (PANEL, np.array([0.1, 0.2, 0.3, 0.4]), np.array([1.0, 2, 4])))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda y: jts.ewma(y), ValueError, "exactly one"),
        (lambda y: jts.ewma(y, alpha=0.1, span=3), ValueError, "got alpha, span"),
        (lambda y: jts.ewma(y, decay=1), ValueError, "`decay` must be"),
        (lambda y: jts.ewma(y, alhpa=1), TypeError, "alhpa"),
        (lambda y: jts.sma(y, 0), ValueError, "`window`"),
        (lambda y: jts.sma(y, 2.5), TypeError, "`window`"),
        (lambda y: jax.jit(jts.sma)(y, 3), TypeError, "static"),
        (lambda y: jts.sma(y, 3, min_periods=4), ValueError, "`min_periods`"),
        (lambda y: jts.wma(y, [1, -1]), ValueError, "sum to zero"),
        (lambda y: jts.lfilter([1], [0, 1], y), ValueError, "`a`"),
        (lambda y: jts.integrate(y, [1, 2]), ValueError, "`initial`"),
    ],
)
def test_mistakes_raise(call, error, message):
    with pytest.raises(error, match=message):
        call(PANEL[0])


def test_the_flags_that_look_for_nan_pass_over_padding_and_incomplete_windows():
    y = np.arange(7.0)
    with jax.debug_nans(True), jax.debug_infs(True):
        assert_allclose(jax.grad(lambda y: jts.sma(y, 2)[1:].sum())(jnp.array(y)), [0.5, 1, 1, 1, 1, 1, 0.5])
        assert_allclose(jts.sma(np.r_[y, np.inf], 2)[-2:], [5.5, np.inf])
        with pytest.raises(FloatingPointError):
            jax.jit(lambda y: jts.sma(y, 2))(y)
