import io

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jts
from tests import oracles

NAMES = ["<b>bold</b>", r"$\oops$"]
FRAME = pd.DataFrame(
    oracles.varma_sample(120, [[[0.5, 0.2], [0, 0.3]]]), pd.period_range("2010", periods=120, freq="M"), NAMES
)
SERIES = FRAME[NAMES[1]]


@pytest.fixture(scope="module")
def system():
    return jts.VAR(1).fit(FRAME)


@pytest.fixture(scope="module")
def fit():
    return jts.AR(1).fit(SERIES)


def test_summaries_show_the_numbers_and_keep_labels_as_text(fit, system):
    row = next(line for line in fit.summary().splitlines() if line.startswith("ar.L1"))
    assert_allclose(np.array(row.split()[1:], float), fit.to_frame().loc["ar.L1"], rtol=1e-4)
    assert all(word in repr(fit.summary()) for word in ("Ljung-Box", "Jarque-Bera", "AICc", NAMES[1]))
    assert all(
        word in system.summary()
        for word in (f"Equation for {NAMES[0]}", "Residual correlations", "Portmanteau")
    )
    page = system.summary()._repr_html_()
    assert "<b>" not in page
    assert "&lt;b&gt;bold" in page
    assert repr(fit.forecast(12)) == "Forecast(1 series, mean=<12>, std=<12>, df=<12>)"


PLOTS = {
    "series": lambda fit, system: jts.plot.series(SERIES, {NAMES[0]: jts.sma(SERIES, 6)}),
    "acf": lambda fit, system: jts.plot.acf(SERIES),
    "pacf": lambda fit, system: jts.plot.pacf(SERIES),
    "components": lambda fit, system: jts.plot.components(jts.stats.decompose(SERIES, 12)),
    "cross_correlation": lambda fit, system: jts.plot.cross_correlation(system),
    "diagnostics": lambda fit, system: jts.plot.diagnostics(fit),
    "forecast": lambda fit, system: jts.plot.forecast(system.forecast(12), FRAME),
    "irf": lambda fit, system: jts.plot.irf(system, key=jax.random.key(0)),
    "fevd": lambda fit, system: jts.plot.fevd(system),
    "roots": lambda fit, system: jts.plot.roots(system),
    "scatter_matrix": lambda fit, system: jts.plot.scatter_matrix(FRAME),
}


@pytest.mark.parametrize("name", jts.plot.__all__)
def test_plots_render_with_labels_that_are_not_valid_mathtext(name, fit, system):
    axes = np.ravel(PLOTS[name](fit, system))
    axes[0].figure.savefig(io.BytesIO(), dpi=40)
    assert all(ax.has_data() for ax in axes)
    plt.close("all")


def test_a_plot_draws_the_result_on_the_axes_given(fit):
    _, ax = plt.subplots()
    assert jts.plot.forecast(fit.forecast(12), SERIES, ax=ax) is ax
    assert_allclose(ax.lines[1].get_ydata(), fit.forecast(12).mean)
    assert ax.lines[1].get_xdata()[0] == np.datetime64("2020-01-01")
    plt.close("all")
