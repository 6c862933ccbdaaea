"""One fit of each kind. `python -m tests.presentation.saved_fits` writes the current format's fixtures."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import jts
from jts._present.schema import FORMAT_VERSION
from tests import oracles

DAYS = pd.date_range("2021-03-01", periods=30, tz="Europe/Berlin", name="day")
FRAME = pd.DataFrame(oracles.varma_sample(30, [[[0.5, 0.2], [0, 0.3]]]), DAYS, ["north", "south"])
LONG = FRAME.tz_localize(None).to_period().unstack().iloc[:-4]

FITS = {
    "arima": lambda: jts.AR(1).fit(FRAME),
    "arima_long_updated": lambda: jts.AR(1).fit(LONG[:-1]).update(LONG[-1:]),
    "arima_pooled": lambda: jts.AR(1).fit_pooled(FRAME.to_numpy(), time_axis=0),
    "auto_arima": lambda: jts.AutoARIMA(max_p=1, max_q=1).fit(FRAME.north),
    "var": lambda: jts.VAR(1).fit(FRAME),
    "varma": lambda: jts.VARMA(0, 1).fit(FRAME),
    "vecm": lambda: jts.VECM(deterministic="restricted_constant").fit(FRAME.cumsum()),
}
SINCE_FORMAT_4 = {
    "auto_forecast": lambda: jts.AutoForecast(horizon=2).fit(FRAME.assign(south=FRAME.south.clip(0).round())),
    "ets": lambda: jts.ETS().fit(FRAME),
}


def digest(fit, version=FORMAT_VERSION):
    """What tomorrow's job would see. Releases before format 3 gave plug-in intervals."""
    news = np.ones(fit.batch_shape + (2,) * getattr(fit.model, "multivariate", False))
    table = fit.update(news).forecast(2, parameter_uncertainty=version > 2).to_frame()
    return {"index": list(map(str, table.index)), "values": table.to_numpy().tolist()}


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    fits = {name: make() for name, make in (FITS | SINCE_FORMAT_4).items()}
    for name, fit in fits.items():
        jts.save(folder / f"{name}.jts", fit)
    (folder / "expected.json").write_text(json.dumps({name: digest(fit) for name, fit in fits.items()}))
