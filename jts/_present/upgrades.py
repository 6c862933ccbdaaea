"""Brings the description in a file of an earlier format up to the current schema.

What needs arithmetic on the arrays becomes None here, and `jts.load` works it out.
"""

from typing import Any

Node = Any  # Parsed JSON.

# Up to version 3, a file named each type by its class, and each key by its attribute.
_NAMES = {
    "Estimate": "estimate",
    "Predictions": "predictions",
    "Forecast": "forecast",
    "VectorForecast": "vector_forecast",
    "Backtest": "backtest",
    "VectorBacktest": "vector_backtest",
    "Roots": "roots",
    "ARIMA": "arima",
    "ARIMAParams": "arima.params",
    "ARIMAState": "arima.state",
    "Uncertainty": "arima.uncertainty",
    "ARIMAFit": "arima.fit",
    "AutoARIMA": "auto_arima",
    "AutoARIMAFit": "auto_arima.fit",
    "VARMA": "varma",
    "VARParams": "varma.params",
    "VectorState": "varma.state",
    "VectorUncertainty": "varma.uncertainty",
    "RegressorMoments": "varma.moments",
    "VARFit": "varma.fit",
    "VECM": "vecm",
    "VECMParams": "vecm.params",
    "VECMFit": "vecm.fit",
    "OrderSelection": "order_selection",
    "JohansenTest": "johansen_test",
    "TestResult": "test_result",
    "UnitRootTest": "unit_root_test",
    "Correlogram": "correlogram",
    "YuleWalker": "yule_walker",
    "VectorYuleWalker": "vector_yule_walker",
    "EWMStream": "ewm_stream",
    "Weighting": "ewm_weighting",
    "Names": "names",
    "Labels": "labels",
    "Calendar": "calendar",
}
_KEYS = {"_news": "last_update", "_updated": "is_updated"}


def upgraded(node: Node, version: int) -> Node:
    """For the saved value, or its labels."""
    steps = [_to_version_2, _to_version_3, _to_version_4]
    for step in steps[version - 1 :] if node is not None else ():
        node = step(node)
    return node


def _to_version_2(node: Node) -> Node:
    """An update's predictions were a bare list."""
    if news := node["fields"].get("_news"):
        fields = dict(zip(("fitted", "residuals", "standardized"), news))
        node["fields"]["_news"] = {"type": "Predictions", "fields": fields}
    return node


def _to_version_3(node: Node) -> Node:
    """Estimates gained their uncertainty, and forecasts their degrees of freedom."""
    if "_estimate" in node["fields"]:
        node["fields"]["_updated"], state = None, node["fields"]["_estimate"]["fields"]["state"]
        state["fields"] |= dict.fromkeys(["uncertainty"] + ["dropped"] * (state["type"] == "VectorState"))
    if node["type"].endswith(("Backtest", "Forecast")):
        node["fields"]["df"] = None
    return node


def _to_version_4(node: Node) -> Node:
    """Types and keys got names of their own, and an ARIMA state lost what its fit had decided."""
    if not (isinstance(node, dict) and "fields" in node):
        return node
    fields = {_KEYS.get(key, key.lstrip("_")): _to_version_4(value) for key, value in node["fields"].items()}
    if node["type"] == "Predictions":
        fields["log_density"] = None
    if node["type"] == "Estimate" and fields["state"]["type"] == "arima.state":
        state = fields["state"]["fields"]
        details = {
            "free": state.pop("free"),
            "lag_nobs": state["uncertainty"] and state["uncertainty"]["fields"].pop("lag_nobs"),
            "differences": state.pop("orders"),
            "pooled_cov": state.pop("pooled_variance"),  # So far only its diagonal.
        }
        fields["details"] = {"type": "arima.details", "fields": details}
    return {"type": _NAMES[node["type"]], "fields": fields}
