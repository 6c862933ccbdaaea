import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import jts
from tests import oracles

MODEL = jts.AR(1)
VALUES = np.round(10 * oracles.arma_panel(3, 30))
MONTHS = pd.date_range("2020-01-31", periods=33, freq="ME", name="month")
WIDE = pd.DataFrame(VALUES.T, MONTHS[:30], ["a", "b", "c"])
EXOG = pd.DataFrame(np.random.default_rng(0).normal(size=(33, 2)), MONTHS, ["price", "rain"])

CALENDARS = {
    **{
        freq: pd.date_range("2019-12-20", periods=33, freq=freq)
        for freq in ["D", "2D", "W-WED", "MS", "ME", "BME", "BMS", "QS-FEB", "QE", "YE", "15min"]
    },
    **{
        f"periods {freq}": pd.period_range("2019-12-20", periods=33, freq=freq)
        for freq in ["D", "W", "M", "Q", "Y"]
    },
    "mid-month": pd.date_range("2020-01-01", periods=33, freq="MS") + pd.Timedelta(days=14, hours=9),
    "the 30th": pd.DatetimeIndex([pd.Timestamp("2020-09-30") + pd.DateOffset(months=k) for k in range(33)]),
    "every other weekday": pd.date_range("2020-01-01", periods=33, freq="2B"),
    "days over a clock change": pd.date_range("2021-02-27", periods=33, freq="D", tz="Europe/Berlin"),
    "hours over a clock change": pd.date_range("2021-10-30", periods=33, freq="h", tz="Europe/Berlin"),
    "local six-hourly": pd.date_range("2021-03-25", periods=33, freq="6h").tz_localize("Europe/Berlin"),
    "years": pd.Index(np.arange(1990, 2023), name="year"),
    "durations": pd.timedelta_range(0, periods=33, freq="10s"),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_absent_dates_are_gaps_and_forecasts_continue_the_calendar(name):
    index, kept = CALENDARS[name], np.setdiff1d(np.arange(30), [4, 11, 12])[::-1]
    fit = MODEL.fit(pd.Series(VALUES[0], index[:30]).iloc[kept].astype("Int64"))
    expected = MODEL.fit(np.where(np.isin(np.arange(30), kept), VALUES[0], np.nan))
    assert_series_equal(
        fit.forecast(3).mean, pd.Series(expected.forecast(3).mean, index[30:]), check_freq=False
    )
    assert_index_equal(fit.residuals.index, index[kept[::-1]])
    updated = fit.update(pd.Series([5], index[31:32])).forecast(1).mean
    assert_series_equal(
        updated, pd.Series(expected.update([np.nan, 5]).forecast(1).mean, index[32:]), check_freq=False
    )


@pytest.mark.parametrize(
    ("index", "following"),
    [
        (pd.bdate_range(end="2021-02-12", periods=32).delete([3, 17]), ["2021-02-15", "2021-02-16"]),
        (
            pd.date_range("2021-02-01 09:00", periods=30, freq=pd.offsets.BusinessHour(end="12:00")),
            ["2021-02-15 09:00", "2021-02-15 10:00"],
        ),
        (pd.date_range(end="2021-02-15", periods=30, freq="SMS"), ["2021-03-01", "2021-03-15"]),
        (pd.date_range(end="2021-02-14", periods=30).strftime("%Y-%m-%d"), ["2021-02-15", "2021-02-16"]),
        (pd.Index(pd.date_range(end="2021-02-14", periods=30).date), ["2021-02-15", "2021-02-16"]),
        (
            pd.date_range(end="2021", periods=30, freq="500ns"),
            ["2021-01-01 00:00:00.000000500", "2021-01-01 00:00:00.000001"],
        ),
        (
            pd.date_range(end="2021-02-12", periods=30, freq=pd.offsets.CDay(weekmask="Mon Wed Fri")),
            ["2021-02-15", "2021-02-17"],
        ),
        (pd.RangeIndex(30), [30, 31]),
    ],
)
def test_calendars_whose_rows_are_consecutive(index, following):
    forecast = MODEL.fit(pd.Series(VALUES[0], index)).forecast(2).mean
    assert_allclose(forecast, MODEL.fit(VALUES[0]).forecast(2).mean)
    assert list(forecast.index) == [pd.Timestamp(x) if isinstance(x, str) else x for x in following]


def test_an_inferred_frequency_keeps_its_gaps():
    y = pd.Series(VALUES[0], pd.date_range("2020", periods=30, freq="WOM-3FRI"))
    assert MODEL.fit(y.drop(y.index[9])).aic == MODEL.fit(y.where(y.index != y.index[9])).aic


def test_holidays_are_taken_from_the_data():
    days = pd.bdate_range(end="2024-01-05", periods=32).drop(pd.to_datetime(["2023-12-25", "2024-01-01"]))
    y, exog = WIDE.set_axis(days), EXOG[:30].set_axis(days)
    table = jts.backtest(MODEL, y, horizon=5, windows=2).to_frame()
    assert_allclose(table.actual["b"], y.b[table.time["b"]])
    forecast = MODEL.fit(y[:"2023-12-22"], exog).forecast(5, exog).mean
    expected = MODEL.fit(y[:22].to_numpy(), exog[:22], time_axis=0).forecast(5, exog[22:27]).mean
    assert_frame_equal(forecast, pd.DataFrame(expected.T, days[22:27], y.columns))
    own = [exog.price.drop(days[22]), exog.price]
    forecast = MODEL.fit([y.a[:22], y.b[:22]], own).forecast(1, own).mean
    assert list(forecast.index) == [(0, days[23]), (1, days[22])]


@pytest.mark.parametrize("dtype", ["int8", "Int64", "category", object, float])
def test_an_integer_key_is_a_label_in_any_dtype(dtype):
    fits = MODEL.fit(WIDE.set_axis(pd.Index([1, 2, 3]).astype(dtype), axis=1))
    assert [fits[1].aic, fits[3].aic] == list(fits.aic.iloc[[0, 2]])


def test_regressors_in_other_forms():
    pieces, prices = [WIDE.a, WIDE.b[4:]], [EXOG.price, EXOG.price[2:]]
    fit = MODEL.fit(pieces, prices)[1]
    assert_allclose(fit.params.exog, MODEL.fit(pieces[1], prices[1]).params.exog)
    assert_series_equal(fit.forecast(1, 2.0).mean, fit.forecast(1, [2.0]).mean)
    with pytest.raises(ValueError, match="`exog` is not in time order"):
        MODEL.fit(VALUES[0], EXOG[:30][::-1])
    with pytest.raises(ValueError, match="`x` has no row"):
        jts.stats.engle_granger(WIDE.a, WIDE.b[:-1])


def test_a_wide_frame_is_a_labelled_batch():
    fits, arrays = (
        MODEL.fit(WIDE.astype({"a": "Float64", "b": int}), EXOG[::-1]),
        MODEL.fit(VALUES, EXOG[:30].to_numpy(), time_axis=1),
    )
    assert_allclose(fits.params.exog.loc["b", "rain"], arrays.params.exog[1, 1])
    assert fits["c"].params.ar["L1"] == fits[2].params.ar["L1"] == fits[["c", "a"]].params.ar.iloc[0, 0]
    assert list(fits[fits.params.mean > fits.params.mean.min()].aic.index) == list(
        fits.params.mean.drop(fits.params.mean.idxmin()).index
    )
    assert_frame_equal(fits.fitted + fits.residuals, WIDE)
    forecast = fits.forecast(3, EXOG[["rain", "price"]])
    assert_frame_equal(
        forecast.mean,
        pd.DataFrame(arrays.forecast(3, EXOG[30:].to_numpy()).mean.T, MONTHS[30:], WIDE.columns),
    )
    assert_series_equal(forecast["b"].interval()[0], forecast.interval()[0]["b"])
    assert forecast.to_frame().loc[("b", MONTHS[31]), "upper"] == forecast.interval()[1].iloc[1, 1]
    assert list(fits.to_frame().columns[:4]) == ["ar.L1", "mean", "exog.price", "exog.rain"]
    assert_allclose(
        MODEL.log_likelihood(fits.params, WIDE[["c", "a"]], EXOG[["rain", "price"]]),
        fits.log_likelihood[["c", "a"]],
    )
    with pytest.raises(KeyError):
        fits["d"]
    with pytest.raises(ValueError, match="no row for 2022-10-31"):
        fits.forecast(4, EXOG)


def test_each_series_of_a_long_panel_has_its_own_dates():
    parts = {7: WIDE.a[:20], 3: WIDE.b[5:].drop(MONTHS[9]), 9: WIDE.c}
    panel = pd.concat(parts, names=["store"]).sample(frac=1, random_state=0)
    exog = pd.concat({store: EXOG.price * store for store in parts}, names=["store"])
    fits = MODEL.fit(panel, exog)
    forecast = fits.forecast(2, exog).mean
    assert_series_equal(fits.fitted + fits.residuals, panel.sort_index(), check_names=False)
    for store, y in parts.items():
        assert_series_equal(
            forecast[store],
            MODEL.fit(y, exog[store]).forecast(2, exog[store]).mean,
            check_names=False,
            check_freq=False,
        )
        assert_allclose(fits[store].forecast(2, exog[store]).mean, forecast[store])
    news = pd.concat({9: pd.Series([90.0], MONTHS[30:31]), 7: WIDE.a[21:23]}, names=["store"])
    updated = fits.update(news, exog)
    assert dict(updated.nobs - fits.nobs) == {3: 0, 7: 2, 9: 1}
    whole = MODEL.filter(fits.params, pd.concat([panel, news]), exog)
    assert_series_equal(updated.forecast(2, exog).mean, whole.forecast(2, exog).mean)
    assert_series_equal(
        jts.sma(panel, 2), panel.sort_index().groupby("store").transform(lambda y: y.rolling(2).mean())
    )


def test_a_frame_is_one_system_for_a_var():
    fit, arrays = jts.VAR(1).fit(WIDE[::-1]), jts.VAR(1).fit(VALUES.T)
    assert fit.params.ar.loc[("L1", "b"), "c"] == arrays.params.ar[0, 1, 2]
    assert fit.irf(2).loc[(2, "a"), "b"] == arrays.irf(2)[2, 0, 1]
    assert fit.granger("b", "c").statistic == arrays.granger(1, 2).statistic
    assert fit.forecast(2).to_frame().loc[(MONTHS[31], "c"), "mean"] == arrays.forecast(2).mean[1, 2]
    assert_allclose(jts.VAR(1).log_likelihood(fit.params, WIDE[["c", "b", "a"]]), fit.log_likelihood)
    row = pd.DataFrame({"c": 3, "a": 1, "b": 2}, MONTHS[30:31])
    assert_allclose(fit.update(row).forecast(2).mean, arrays.update([1, 2, 3]).forecast(2).mean)
    panel = jts.VAR(1).fit(pd.concat({"x": WIDE, "y": WIDE[:20]}))
    assert_frame_equal(panel["x"].forecast(2).mean, fit.forecast(2).mean)
    assert panel.forecast(2).mean.loc["y"].index[0] == MONTHS[20]


def test_other_functions_keep_labels():
    assert_frame_equal(jts.diff(WIDE[::-1], lag=2), WIDE.diff(2)[2:], check_freq=False)
    assert_frame_equal(jts.integrate(jts.diff(WIDE), WIDE[:1]), WIDE)
    assert_series_equal(
        jts.ewma(WIDE, alpha=pd.Series({"c": 0.3, "a": 0.1, "b": 0.2})).c, WIDE.c.ewm(alpha=0.3).mean()
    )
    assert_allclose(
        jts.EWMStream.start(3, alpha=0.3).update(WIDE[:9]).update(WIDE[9:].iloc[:, ::-1]).mean["c"],
        WIDE.c.ewm(alpha=0.3).mean().iloc[-1],
    )
    assert jts.stats.acf(WIDE, 3).loc["b", 2] == jts.stats.acf(VALUES[1], 3)[2]
    assert list(jts.stats.jarque_bera(WIDE).to_frame().index) == ["a", "b", "c"]
    table = jts.backtest(MODEL, WIDE, horizon=2, windows=2).to_frame().loc["b"]
    assert_allclose(table["actual"], WIDE.b[table["time"]])


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (WIDE.iloc[[0, 1, 1, *range(2, 9)]], ValueError, "2020-02-29.*more than once"),
        (WIDE.reset_index(), TypeError, "Column 'month'"),
        (WIDE.assign(note="12"), TypeError, "Column 'note'"),
        (WIDE.T, TypeError, "time goes in the rows"),
        (
            WIDE.set_axis(pd.Timestamp("2020") + pd.to_timedelta(np.arange(30) ** 2, "D")),
            ValueError,
            "no regular calendar.*2020-",
        ),
        (
            WIDE.set_axis(pd.Index(MONTHS[:30].year * 100 + MONTHS[:30].month, name="m")),
            ValueError,
            "202012 to 202101",
        ),
        (WIDE.reset_index(drop=True)[::-1], ValueError, "reset_index"),
        (WIDE.stack(), ValueError, "swaplevel"),
        (WIDE.set_axis(["a", "a", "b"], axis=1), ValueError, "'a' twice"),
    ],
)
def test_ambiguous_data_is_refused_by_name(data, error, message):
    with pytest.raises(error, match=message):
        MODEL.fit(data)


def test_updates_must_come_later():
    with pytest.raises(ValueError, match=r"2022-06-30.* does not follow"):
        MODEL.fit(WIDE).update(WIDE[-1:])


def test_sparse_columns_are_read_as_dense_ones():
    exog = EXOG.assign(rain=EXOG.rain > 0)
    sparse = exog.astype({"price": pd.SparseDtype(float), "rain": pd.SparseDtype(bool)})
    fits, expected = MODEL.fit(WIDE.astype(pd.SparseDtype(float, 0)), sparse), MODEL.fit(WIDE, exog)
    assert_frame_equal(fits.forecast(3, sparse).mean, expected.forecast(3, exog).mean)
    params = dataclasses.replace(fits.params, sigma2=fits.params.sigma2.astype("Sparse"))
    assert_allclose(MODEL.log_likelihood(params, WIDE, sparse), expected.log_likelihood)
    counts = pd.Series([1, None, 3, 5]).astype(pd.SparseDtype(int, np.nan))
    assert_allclose(jts.diff(counts), [np.nan, np.nan, 2])
    assert jts.diff(WIDE.a.astype("Sparse[float32]")).dtype == np.float32
