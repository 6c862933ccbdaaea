"""How often each library stops more than 0.01 short of the best of their likelihoods."""

import warnings
from functools import partial

import numpy as np

import jts
from benchmarks import arima_peers, data

ORDERS = {
    "airline": ((0, 1, 1), (0, 1, 1)),
    "(2,1,2)": ((2, 1, 2), (0, 0, 0)),
    "(1,1,1)(1,1,1)": ((1, 1, 1), (1, 1, 1)),
}


def arima_scores(model, panel):
    found = {
        "jts": arima_peers.coefficients_of(model.fit(panel)),
        "statsmodels": arima_peers.by_statsmodels(model, panel),
        "rustima": arima_peers.by_rustima(model, panel),
    }
    return {library: arima_peers.scores(model, each, panel) for library, each in found.items()}


def ets_scores(period, panel):
    """Half the negative AICc of the chosen form. statsforecast leaves a constant out of its likelihood."""
    from statsforecast.models import AutoETS

    lengths = np.array([len(y) for y in panel])
    fits = [AutoETS(period).fit(y).model_ for y in panel]
    theirs = [fit["aicc"] for fit in fits] + lengths * (1 + np.log(2 * np.pi / lengths))
    # It can end with beta above alpha, or gamma above 1 - alpha, which jts does not allow.
    alpha, beta, gamma = np.nan_to_num([fit["par"][:3] for fit in fits]).T
    is_usual = (beta <= alpha + 1e-3) & (gamma <= 1 - alpha + 1e-3)
    return {"jts": -jts.AutoETS(period).fit(panel).aicc[is_usual] / 2, "statsforecast": -theirs[is_usual] / 2}


CASES = {
    f"{source} {frequency}, {name}": (
        source,
        frequency,
        partial(arima_scores, jts.ARIMA(order, (*seasonal, period))),
    )
    for source, frequency, period in [("M3", "monthly", 12), ("Tourism", "quarterly", 4)]
    for name, (order, seasonal) in ORDERS.items()
} | {
    f"M3 {frequency}, AutoETS": ("M3", frequency, partial(ets_scores, period))
    for frequency, period in [("monthly", 12), ("quarterly", 4), ("yearly", 1)]
}


def rows(name):
    source, frequency, score = CASES[name]
    panel, _ = data.competition(source, frequency)
    warnings.simplefilter("ignore")
    found = score(panel)
    scores = np.array(list(found.values()))
    short = (scores < scores.max(0) - 0.01).sum(1).tolist()
    return [{"case": name, "series": scores.shape[1], **dict(zip(found, short))}]
