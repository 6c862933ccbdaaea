"""Tools for vector autoregressions."""

from jts._api.varma import select_order
from jts._math.multivariate.selection import OrderSelection

__all__ = ["OrderSelection", "select_order"]
