"""Absent dates are read as pandas would fill them in, or refused with a remedy that works."""

import io
import re
import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jts
from jts._frames.data import read_next, read_series
from jts._frames.future import read_future, through_holidays
from jts._frames.regressors import read_regressors

WEEKDAYS = pd.bdate_range("2024-01-01", periods=300)
DAYS = pd.date_range("2021-01-01", periods=1000)
HOURS = pd.date_range("2024-01-01 09:00", periods=300, freq=pd.offsets.BusinessHour(end="13:00"))
WEEKLY = jts.ARIMA((0, 0, 0), (0, 1, 0, 5))


def counting(index):
    """Each value is its own place on the calendar."""
    return pd.Series(np.arange(float(len(index))), index)


def read(y, season=0):
    return read_series(y, None, calendar=True, season=season)


def continued(past, news, season=0):
    data = read(past, season)
    return read_next(news, data.batch, (), data.labels, None)


def on_days(weekmask, **options):
    return pd.date_range("2024-01-01", periods=300, freq=pd.offsets.CDay(weekmask=weekmask), **options)


def twice_monthly(freq):
    return pd.date_range("2003-01-01", periods=300, freq=freq)


@pytest.mark.parametrize(
    ("index", "season"),
    [
        (WEEKDAYS, 5),
        (WEEKDAYS, 21),
        (on_days("Sun Mon Tue Wed Thu", tz="Asia/Jerusalem"), 5),
        (on_days("Mon Tue Wed Thu"), 4),
        (on_days("Mon Tue Wed Thu Fri Sat"), 6),
        (HOURS, 4),
        (HOURS.tz_localize("America/New_York"), 20),
        (DAYS[:75].repeat(4) + pd.to_timedelta(np.tile([9, 10, 11, 12], 75), "h"), 4),
        (twice_monthly("SMS"), 0),
        (twice_monthly("SMS-16"), 24),
        (twice_monthly("SME"), 0),
    ],
)
def test_absent_rows_keep_their_places(index, season):
    whole, absent = counting(index), [7, 40, 41, 42, 43, 200, 201, 250, 288]
    y, expected = whole.drop(index[absent]), whole.mask(whole.isin(absent)).to_numpy()
    past = y[y < 200]
    assert_array_equal(read(y[y < 290], season).values, expected[:290])
    assert list(read(y[y < 290], season).labels.future(10).stamps) == list(index[290:])
    assert_array_equal(continued(past, y[y >= 200], season).values, expected[200:])
    panel = read(pd.concat({"a": past, "b": y[y >= 100]}), season)
    assert_array_equal(panel.values, [expected[:200], expected[100:]])
    assert_array_equal(read_regressors(whole, read(y, season))[0].tree[:, 0], whole)


def test_stated_holidays_are_gaps_only_for_a_season():
    y = counting(pd.date_range("2024-01-01", periods=9, freq=pd.offsets.CDay(holidays=["2024-01-03"])))
    assert_array_equal(read(y).values, y)
    assert_array_equal(read(y, 5).values, np.insert(y.to_numpy(), 2, np.nan))


@pytest.mark.parametrize(("index", "a_day"), [(WEEKDAYS, 1), (HOURS, 4), (on_days("Sun Mon Tue Wed Thu"), 1)])
def test_without_a_season_only_holes_longer_than_a_holiday_are_gaps(index, a_day):
    whole = counting(index)
    holidays, hole = np.r_[20 : 20 + a_day, 240 : 240 + 5 * a_day], np.arange(120, 120 + 6 * a_day)
    open_days = whole.drop(index[holidays])
    y, expected = open_days.drop(index[hole]), open_days.mask(open_days.isin(hole))
    data = read(y)
    assert_array_equal(data.values, expected)
    assert_array_equal(read_regressors(whole, data)[0].tree[:, 0], open_days)
    assert list(data.labels.stamps_at(np.arange(1 - data.length, 1))) == list(open_days.index)
    assert_array_equal(continued(y[y < 120], y[y >= 120]).values, expected[index[120] :])


def test_a_week_of_seven_days_counts_the_weekend_unless_the_frequency_denies_it():
    assert read(counting(WEEKDAYS), 7).length == len(WEEKDAYS)
    with pytest.raises(ValueError, match="between 2024-01-05"):
        read(counting(pd.DatetimeIndex(WEEKDAYS, freq=None)), 7)


def test_two_sessions_show_their_hours():
    assert list(read(counting(HOURS[:8])).labels.future(5).stamps) == list(HOURS[8:13])


def test_daily_closes_may_move_with_the_clocks():
    closes = (WEEKDAYS + pd.Timedelta(hours=16)).tz_localize("America/New_York").tz_convert("UTC")
    y = counting(closes)
    assert_array_equal(read(y, 5).values, y)
    assert_array_equal(continued(y[:50], y[50:], 5).values, y[50:])


def test_a_season_must_fit_the_session():
    y = pd.concat([counting(HOURS), pd.Series([0.0], pd.to_datetime(["2024-01-10 13:00"]))])
    with pytest.raises(ValueError, match=r"has 4 rows.*2024-01-10 13:00"):
        read(y, 4)


def weekly_pattern():
    days = WEEKDAYS[:40].delete([13, 27, 30, 33])
    x = pd.Series(np.random.default_rng(0).normal(size=len(days)), days)
    return days, x, 10.0 * days.day_of_week + 2 * x


def test_seasonal_forecasts_stay_on_their_weekdays():
    days, x, y = weekly_pattern()
    params = WEEKLY.params(exog=[2.0])
    fit = WEEKLY.filter(params, y[:28], x)
    assert_allclose(fit.forecast(5, x).mean, y[28:33], atol=1e-9)
    assert list(fit.forecast(5, x).to_frame().index) == list(days[28:33])
    file = io.BytesIO()
    jts.save(file, WEEKLY.filter(params, y[:26], x))
    file.seek(0)
    assert_allclose(jts.load(file).update(y[26:28], x).forecast(5, x).mean, y[28:33], atol=1e-9)
    forecast = WEEKLY.filter(params, pd.concat({"a": y[:28], "b": y[:20]}), x).forecast(4, x)
    for result, expected in (forecast.mean["a"], y[28:32]), (forecast["b"].mean, y[20:24]):
        assert_allclose(result, expected, atol=1e-9)
        assert list(result.index) == list(expected.index)


@pytest.mark.slow
def test_seasonal_paths_and_backtests_stay_on_their_weekdays():
    _, x, y = weekly_pattern()
    fit = WEEKLY.filter(WEEKLY.params(exog=[2.0]), y[:28], x)
    assert_allclose(fit.simulate(jax.random.key(0), 5, x, paths=2).T, [y[28:33]] * 2, atol=5)
    noisy = y + 1e-3 * np.random.default_rng(1).normal(size=len(y))
    table = jts.backtest(WEEKLY, noisy, x, horizon=5, windows=2).to_frame()
    assert list(table.time) == list(WEEKDAYS[30:40])
    assert_allclose(table.dropna().forecast, y[WEEKDAYS[30] :], atol=0.02)


def test_a_holiday_in_a_backtest_has_the_regressors_of_the_next_open_day():
    _, x, y = weekly_pattern()
    for panel in y, pd.concat({"a": y, "b": y}):
        regressors, data = read_regressors(x, read(panel, 5))
        assert (through_holidays(regressors.tree, data)[..., 0] == x.asfreq("B").bfill().to_numpy()).all()


def test_regressors_may_skip_holidays_but_no_longer_holes():
    x = counting(WEEKDAYS)
    with pytest.raises(ValueError, match="no row for 2024-02-26"):
        read_future(x.drop(WEEKDAYS[40:48]), 100, (), read(x[:29]).labels, 1)


@pytest.mark.parametrize(
    ("index", "stray"),
    [
        (DAYS, "2032-03-12"),
        (DAYS, "2024-09-28"),
        (DAYS, "1970-01-01 03:07"),
        (DAYS.as_unit("ns"), "1700-01-01"),
        (WEEKDAYS, "2042-03-15"),
        (HOURS, "2014-01-02 09:00"),
        (pd.date_range("2000", periods=300, freq="ME"), "1900-01-01"),
        (pd.period_range("2000", periods=300, freq="M"), "2042-03"),
        (pd.Index(range(1950, 2020), name="year"), 2202),
    ],
)
def test_a_stray_date_is_named(index, stray):
    whole = counting(index)
    row = pd.Series([1.0], pd.Index([stray], dtype=index.dtype, name=index.name))
    y = pd.concat([whole, row])
    with pytest.raises(ValueError, match=f"has the date {stray}"):
        read(y)
    with pytest.raises(ValueError, match=f"Series b of `y` has the date {stray}"):
        read(pd.concat({"a": whole, "b": y, "c": whole}))
    with pytest.raises(ValueError, match=str(stray)):
        continued(whole[:-5], pd.concat([whole[-5:], row]))


def test_a_stray_date_is_refused_before_its_grid_exists():
    y = counting(pd.date_range("2024", periods=1000, freq="min").insert(0, pd.Timestamp("1900")))
    news = pd.Series(1.0, pd.date_range("2124", periods=100, freq="min"))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="1900-01-01"):
            read(y)
        with pytest.raises(ValueError, match="2124-01-01"):
            continued(y[1:], news)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_long_hole_is_no_stray_date():
    y = counting(DAYS)
    assert read(y.drop(DAYS[700:940])).length == 1000
    assert continued(y[:900], y[999:]).length == 100
    streamed = continued(y[:899], y[899:900])
    assert read_next(y[999:], (), (), streamed.labels, None).length == 100


@pytest.mark.parametrize("name", [None, "time"])
@pytest.mark.parametrize(
    ("freq", "form", "jump"),
    [
        ("W-MON", "%G%V", "202152 to 202201"),
        ("MS", "%Y%m", "202112 to 202201"),
        ("D", "%Y%m%d", "20211231 to 20220101"),
        ("D", "%Y%j", "2021365 to 2022001"),
        ("h", "%Y%m%d%H", "2021123123 to 2022010100"),
        ("Q", "%Y%q", "20214 to 20221"),
    ],
)
def test_integer_codes_are_refused(freq, form, jump, name):
    dates = pd.period_range if freq == "Q" else pd.date_range
    index = dates(end="2021-12-31 23:00", periods=4, freq=freq)
    y = counting(dates(index[0], periods=30, freq=freq).strftime(form).astype(int).rename(name))
    with pytest.raises(ValueError, match=jump):
        continued(y[:4], y[4:5])
    for data in pd.concat({"a": y, "b": y}), y:
        with pytest.raises(ValueError, match=jump) as error:
            read(data)
    conversion = re.findall(r"(pd\..*?\))(?:\. If| for)", str(error.value))
    dated = eval(conversion[-1 if freq == "W-MON" else 0], {"pd": pd, "index": y.index})
    assert_array_equal(read(y.set_axis(dated)).values, y)


def test_counts_are_no_codes():
    for index in (
        pd.RangeIndex(202101, 202400),
        pd.Index([202012, 202112, 202212]),
        pd.Index([3, 52, 101, 102]),
    ):
        assert read(counting(index)).length == len(index)
    assert read(counting(pd.RangeIndex(20210, 20260, name="day")).drop([20215, 20220])).length == 50


@pytest.mark.parametrize("absent", [0.35, 0.8])
@pytest.mark.parametrize(
    "index",
    [DAYS, WEEKDAYS, *(pd.date_range("2000", periods=300, freq=x) for x in ("15min", "W", "MS", "QE"))],
)
def test_a_sparse_calendar_is_refused_with_a_remedy_that_works(index, absent):
    whole = counting(index)
    kept = (np.random.default_rng(0).random(len(index)) > absent) | whole.isin([0, len(index) - 1])
    for y in whole[kept], pd.concat({i: whole[kept] if i == 3 else whole for i in range(20)}):
        with pytest.raises(ValueError, match="missing, or zero") as error:
            read(y)
        remedy = re.search("pass (y.*);", str(error.value))[1]
        for call, value in (remedy, 0), (remedy.replace(", fill_value=0", ""), np.nan):
            values = read(eval(call, {"y": y})).values
            assert_array_equal(values[3] if values.ndim > 1 else values, whole.where(kept, value))
    if index is not WEEKDAYS:
        with pytest.raises(ValueError, match="missing, or zero"):
            continued(whole[:50], whole[kept].loc[index[50] :])


def test_a_quarter_may_be_absent_and_a_short_series_of_a_panel_more_by_chance():
    y = counting(DAYS[:40])
    assert read(y.drop(DAYS[2:40:4])).length == 40
    panel = pd.concat(dict.fromkeys(range(500), y)).sample(frac=0.85, random_state=0)
    assert read(panel).batch == (500,)
    assert len(jts.diff(y.iloc[[0, 1, 2, 39]])) == 3


def test_each_series_keeps_its_own_day_of_the_month():
    def monthly(day):
        return pd.DatetimeIndex([pd.Timestamp(2020, 1, day) + pd.DateOffset(months=k) for k in range(17)])

    whole = {day: counting(monthly(day)) for day in (15, 28, 29, 30, 31)}
    past, news = (
        pd.concat({day: y[part] for day, y in whole.items()}) for part in (slice(14), slice(14, 17))
    )
    labels = read(past).labels
    assert list(labels.future(3).index) == list(news.index)
    assert list(labels.take(3).future(3).stamps) == list(monthly(30)[14:])
    assert_array_equal(continued(past, news.loc[[29, 31]]).lengths, [0, 0, 3, 0, 3])
