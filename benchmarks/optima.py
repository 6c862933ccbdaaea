"""How often each library stops more than 0.01 short of the best of their likelihoods."""

import warnings

import numpy as np

import jts
from benchmarks import arima_peers, data

ORDERS = {
    "airline": ((0, 1, 1), (0, 1, 1)),
    "(2,1,2)": ((2, 1, 2), (0, 0, 0)),
    "(1,1,1)(1,1,1)": ((1, 1, 1), (1, 1, 1)),
}
CASES = {
    f"{source} {frequency}, {name}": (source, frequency, jts.ARIMA(order, (*seasonal, period)))
    for source, frequency, period in [("M3", "monthly", 12), ("Tourism", "quarterly", 4)]
    for name, (order, seasonal) in ORDERS.items()
}


def rows(name):
    source, frequency, model = CASES[name]
    panel, _ = data.competition(source, frequency)
    warnings.simplefilter("ignore")
    found = {
        "jts": arima_peers.coefficients_of(model.fit(panel)),
        "statsmodels": arima_peers.by_statsmodels(model, panel),
        "rustima": arima_peers.by_rustima(model, panel),
    }
    scores = np.array([arima_peers.scores(model, each, panel) for each in found.values()])
    return [
        {
            "case": name,
            "series": len(panel),
            **dict(zip(found, (scores < scores.max(0) - 0.01).sum(1).tolist())),
        }
    ]
