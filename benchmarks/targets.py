"""The cases for which jts has a speed target."""

import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import jts
from benchmarks import arima_peers, data
from benchmarks.harness import Case, Peer, measure

ARMA = jts.ARMA(2, 1)
AIRLINE = jts.ARIMA((0, 1, 1), (0, 1, 1, 12))


def loop(name, function, batch, count):
    return Peer(
        name, lambda: [function(each) for each in batch[:count]], min(count / len(batch), 1), one_core=True
    )


def arima(model, panel, target, **peers):
    return Case(
        lambda: model.fit(panel, time_axis=-1), lambda: arima_peers.peers(model, panel, **peers), target
    )


def arma_traced():
    jax.config.update("jax_enable_x64", True)
    panel = data.varied(10_000, 1000)
    fit, on_device = jax.jit(jax.vmap(ARMA.fit)), jnp.asarray(panel)
    return Case(lambda: fit(on_device), lambda: arima_peers.peers(ARMA, panel, rustima=2000), 4)


def whole_process():
    def python(code):
        return lambda: subprocess.run(
            [
                sys.executable,
                "-W",
                "ignore",
                "-c",
                f"from benchmarks.data import varied; y = varied(10_000, 1000); {code}",
            ],
            check=True,
        )

    ours = "import jts; jts.ARMA(2, 1).fit(y, time_axis=1).forecast(12)"
    theirs = (
        "import numpy, rustima; y = list(y - y.mean(1, keepdims=True)); order = (2, 0, 1), (0, 0, 0, 0);"
        "fits = rustima.sarimax_batch_fit(y, *order, concentrate_scale=True);"
        "rustima.sarimax_batch_forecast(y, *order, [numpy.array(fit['params']) for fit in fits], 12, "
        "concentrate_scale=True)"
    )
    return Case(python(ours), lambda: [Peer("rustima", python(theirs))], 1.5, cold=True)


def one_series(length):
    """Short series differ in the work that they need, so there are several, each in a call of its own."""
    panel = data.varied(20 if length <= 1000 else 1, length)
    peer = Peer("rustima", lambda: [arima_peers.by_rustima(ARMA, [y]) for y in panel])
    return Case(lambda: [ARMA.fit(y) for y in panel], lambda: [peer], 1, calls=len(panel))


def likelihood_gradient():
    jax.config.update("jax_enable_x64", True)
    panel, x = jnp.asarray(data.varied(1000, 1000)), jnp.tile(jnp.array([0.5, -0.3, 0.4, 10, 1]), (1000, 1))

    def ours(x, y):
        return ARMA.log_likelihood(ARMA.params(ar=x[:2], ma=x[2:3], mean=x[3], sigma2=x[4]), y)

    def kalman(x, y):
        transition, loading = jnp.array([[x[0], 1], [x[1], 0]]), jnp.array([1, x[2]])
        noise = x[4] * jnp.outer(loading, loading)
        start = jnp.linalg.solve(jnp.eye(4) - jnp.kron(transition, transition), noise.ravel()).reshape(2, 2)

        def step(carry, value):
            mean, cov = carry
            error, variance, gain = value - mean[0], cov[0, 0], transition @ cov[0] / cov[0, 0]
            carry = (
                transition @ mean + gain * error,
                transition @ cov @ transition.T + noise - variance * jnp.outer(gain, gain),
            )
            return carry, jnp.log(2 * jnp.pi * variance) + error**2 / variance

        return -jax.lax.scan(step, (jnp.zeros(2), start), y - x[3])[1].sum() / 2

    fast, plain = (partial(jax.jit(jax.vmap(jax.value_and_grad(f))), x, panel) for f in (ours, kalman))
    note = lambda a, b: f"gradients differ by {abs(a[1] - b[1]).max():.0e}"  # noqa: E731
    return Case(fast, lambda: [Peer("Kalman scan", plain, note=note)], 5)


def fit_gradient():
    jax.config.update("jax_enable_x64", True)
    panel = jnp.asarray(data.varied(1000, 1000))
    total = jax.jit(lambda y: ARMA.fit(y, time_axis=1).forecast(12).mean.sum())
    both = jax.jit(jax.value_and_grad(total))
    return Case(lambda: both(panel), lambda: [Peer("the fit alone", lambda: total(panel))], 0.5)


def statsmodels_loop(ours, theirs, batch, count, target):
    def peers():
        import statsmodels.api as sm

        return [loop("statsmodels", partial(theirs, sm.tsa), batch, count)]

    return Case(partial(ours, batch), peers, target)


def varma():
    y = data.systems(200, 500, ma=0.4)

    def peers():
        from statsmodels.tsa.api import VARMAX

        def note(fit, theirs):
            gains = fit.log_likelihood[: len(theirs)] - np.array(theirs)
            return f"least gain in log-likelihood {min(gains):+.4f}"

        return [
            Peer(
                "statsmodels",
                lambda: [VARMAX(each, order=(1, 1)).fit(disp=0, cov_type="none").llf for each in y[:6]],
                0.03,
                note,
                one_core=True,
            )
        ]

    return Case(lambda: jts.VARMA(1, 1).fit(y), peers, 30)


def johansen():
    systems = data.walks(2000, 500, 3)

    def peers():
        import tsecon
        from statsmodels.tsa.vector_ar.vecm import coint_johansen

        return [
            loop("tsecon", tsecon.johansen, systems, 2000),
            loop("statsmodels", lambda y: coint_johansen(y, 0, 1), systems, 500),
        ]

    return Case(partial(jts.stats.johansen, systems), peers, 4)


def all_pairs():
    panel = data.walks(500, 500)

    def peers():
        from statsmodels.tsa.stattools import coint

        return [
            Peer(
                "statsmodels",
                lambda: [coint(panel[0], y) for y in panel[1:101]],
                100 / 124_750,
                one_core=True,
            )
        ]

    return Case(lambda: jts.stats.engle_granger_pairs(panel, time_axis=1), peers, 50)


def by_statsforecast(names, panel):
    """Each model on each series, with the intervals that jts also gives."""
    from statsforecast import models

    return [
        getattr(models, name)(season_length=12).forecast(y, 18, level=[95]) for y in panel for name in names
    ]


def forecaster(model, peer_names, every, target, cold=False):
    """The peer gets one in `every` of the M3 monthly series."""
    panel, _ = data.competition("M3", "monthly")

    def peers():
        by_statsforecast(peer_names, panel[:1])
        run = partial(by_statsforecast, peer_names, panel[::every])
        return [Peer("statsforecast", run, len(panel[::every]) / len(panel), one_core=True)]

    return Case(lambda: model.fit(panel).forecast(18).interval(), peers, target, cold)


def decomposition(robust):
    panel = data.seasonal(2000, 500, 12)

    def peers():
        import tsecon

        return [loop("tsecon", lambda y: tsecon.stl(y, 12, robust=robust), panel, 500)]

    return Case(partial(jts.stats.decompose, panel, 12, robust=robust, time_axis=1), peers, 4)


def smoother(ours, in_polars, shape, in_numbagg=None):
    panel = data.varied(*shape)

    def peers():
        import numbagg
        import polars as pl

        frame = pl.DataFrame(panel.T)
        others = [Peer("numbagg", lambda: in_numbagg(numbagg, panel))] if in_numbagg else []
        return [*others, Peer("polars", lambda: frame.select(in_polars(pl.all())))]

    return Case(lambda: ours(panel, time_axis=1), peers, 1 if in_numbagg else 2)


def ewma(shape):
    return smoother(
        partial(jts.ewma, alpha=0.1),
        lambda x: x.ewm_mean(alpha=0.1),
        shape,
        lambda nb, y: nb.move_exp_nanmean(y, alpha=0.1),
    )


def sma(window):
    return smoother(partial(jts.sma, window=window), lambda x: x.rolling_mean(window), (10_000, 1000))


def normals():
    cov, key = np.array([[1, 0.8, 0.6], [0.8, 1, 0.4], [0.6, 0.4, 1]]), jax.random.key(0)

    def independent():
        with jax.enable_x64(True):
            return jax.random.normal(key, (3_000_000, 3))

    numpy = Peer("NumPy", lambda: np.random.default_rng(0).multivariate_normal(np.zeros(3), cov, 3_000_000))
    return Case(
        lambda: jts.random.correlated_normal(key, cov, 3_000_000),
        lambda: [numpy, Peer("jax.random.normal", independent)],
        1.3,
    )


CASES = {
    "ARMA(2,1), 10,000 x 1,000": lambda: arima(
        ARMA, data.varied(10_000, 1000), 10, rustima=2000, statsmodels=30, statsforecast=100
    ),
    "ARMA(2,1), one process": lambda: arima(ARMA, data.arma(10_000, 1000), None, rustima=2000),
    "ARMA(2,1) under jit(vmap)": arma_traced,
    "ARMA(2,1) as a whole process": whole_process,
    "airline, M3 monthly": lambda: arima(
        AIRLINE, data.competition("M3", "monthly")[0], 15, rustima=1428, statsmodels=200, statsforecast=200
    ),
    **{f"one series, T = {n:,}": partial(one_series, n) for n in (100, 1000, 10_000, 1_000_000)},
    "5% gaps, 10,000 x 1,000": lambda: arima(ARMA, data.varied(10_000, 1000, gaps=0.05), 50, statsmodels=50),
    "likelihood and gradient, 1,000 x 1,000": likelihood_gradient,
    "gradient through fit and forecast": fit_gradient,
    "AutoETS, M3 monthly": lambda: forecaster(jts.AutoETS(12), ["AutoETS"], 14, 20),
    "Theta, M3 monthly": lambda: forecaster(jts.Theta(12), ["DynamicOptimizedTheta"], 4, 20),
    "AutoForecast, M3 monthly": lambda: forecaster(
        jts.AutoForecast(12, horizon=18), ["AutoARIMA", "AutoETS", "DynamicOptimizedTheta"], 28, 10, cold=True
    ),
    "decomposition, 2,000 x 500": lambda: decomposition(False),
    "robust decomposition, 2,000 x 500": lambda: decomposition(True),
    "VAR(4), 2,000 systems": lambda: statsmodels_loop(
        jts.VAR(4).fit, lambda tsa, y: tsa.VAR(y).fit(4), data.systems(2000, 500), 300, 30
    ),
    "VAR order selection to 8": lambda: statsmodels_loop(
        partial(jts.var.select_order, max_lags=8),
        lambda tsa, y: tsa.VAR(y).select_order(8),
        data.systems(2000, 500),
        100,
        30,
    ),
    "VARMA(1,1), 200 systems": varma,
    "Johansen, 2,000 systems": johansen,
    "ADF with lag search, 2,000 series": lambda: statsmodels_loop(
        partial(jts.stats.adf, time_axis=1), lambda tsa, y: tsa.adfuller(y), data.walks(2000, 500), 100, 50
    ),
    "Engle-Granger, all pairs of 500": all_pairs,
    "EWMA, 10,000 x 1,000": lambda: ewma((10_000, 1000)),
    "EWMA, 1 x 10,000,000": lambda: ewma((1, 10_000_000)),
    "SMA(30), 10,000 x 1,000": lambda: sma(30),
    "SMA(300), 10,000 x 1,000": lambda: sma(300),
    "WMA(30), 10,000 x 1,000": lambda: smoother(
        partial(jts.wma, weights=30),
        lambda x: x.rolling_mean(30, list(map(float, range(1, 31)))),
        (10_000, 1000),
    ),
    "correlated normals, 3,000,000 x 3": normals,
    "scale: ARMA(2,1), 100,000 x 1,000": lambda: arima(ARMA, data.varied(100_000, 1000), None),
    "scale: period 365, 4 years": lambda: arima(
        jts.ARIMA((1, 1, 1), (1, 1, 1, 365)), data.seasonal(1, 1460, 365)[0], None
    ),
}


def rows(name):
    return measure(name, CASES[name]())
