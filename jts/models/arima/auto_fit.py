"""The result of order selection."""

import itertools

import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts._frames.data import labelled
from jts._types import Values
from jts.models.arima.fit import ARIMAFit
from jts.models.arima.model import ARIMA


class AutoARIMAFit(ARIMAFit):
    """An `ARIMAFit` in which each series has its own orders. Lags beyond them are zero."""

    @property
    def order(self) -> Values:
        """(p, d, q) of each series."""
        p, q, _, _ = self._lag_orders
        return self._stacked("p,d,q", p, self._estimate.details.differences[..., 0], q)

    @property
    def seasonal_order(self) -> Values:
        """(P, D, Q, s) of each series; s is zero where the others are."""
        (_, _, P, Q), D = self._lag_orders, self._estimate.details.differences[..., 1]
        return self._stacked("P,D,Q,s", P, D, Q, (P + D + Q > 0) * np.int32(self._spec.period))

    @property
    def has_constant(self) -> Values:
        """Whether each series has a mean or, if it is differenced once, a drift."""
        return self._per_series(self._estimate.details.free[..., -2:].any(-1))

    @property
    def _lag_orders(self) -> list[Array]:
        spec, free = self._spec, self._estimate.details.free
        edges = np.cumsum([0, *spec.lag_orders])
        return [free[..., start:stop].sum(-1, dtype=np.int32) for start, stop in itertools.pairwise(edges)]

    def _stacked(self, axis: str, *orders: Array) -> Values:
        return labelled(namespace(*orders).stack(orders, -1), (axis,), self._labels)

    def _chosen(self) -> dict[str, np.ndarray]:
        orders = np.concatenate([np.asarray(self.order), np.asarray(self.seasonal_order)[..., :3]], -1)
        return dict(zip("pdqPDQ", np.moveaxis(orders, -1, 0)))

    def _title(self) -> str:
        if self.batch_shape:
            return str(self.model)
        mean, drift = self._estimate.details.free[-2:]
        trend = "c" if mean else "t" if drift else "n"
        order, seasonal = (np.asarray(x).tolist() for x in (self.order, self.seasonal_order))
        return f"{ARIMA(order, seasonal, trend)}, chosen by AICc"
