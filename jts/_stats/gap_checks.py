"""Whether a statistic needs its code for gaps, which complete data should not pay to compile."""

import numpy as np

from jts._backend.placement import is_on_host
from jts._execution.execute import Operand
from jts._frames.data import Data, may_have_gaps
from jts._types import Values


def may_hold_nan(*arrays: Values) -> bool:
    """Whether any array may hold NaN. One on a device may, since to look would mean waiting for it."""
    return not all(is_on_host(array) and not np.isnan(array).any() for array in arrays)


def may_be_broken(series: Data) -> bool:
    """Whether any series may have a gap between observed points."""
    return not is_on_host(series.values) or may_have_gaps(series, Operand(np.empty(0)))
