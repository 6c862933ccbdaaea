"""Tests of the cointegration rank."""

from typing import Any

from jts._execution.execute import run
from jts._stats.gap_checks import may_hold_nan
from jts.core.failures import warn_of_failures
from jts.models.var.johansen import JohansenTest, rank_tests
from jts.models.var.vecm import VECM


def johansen(
    y: Any,
    diff_lags: int = 1,
    deterministic: str = VECM.deterministic,
    seasons: int = 0,
    *,
    exog: Any = None,
    small_sample: bool = True,
) -> JohansenTest:
    """Johansen's trace and maximum-eigenvalue tests of the cointegration rank of (..., T, k) data.

    With `small_sample`, the statistics count T - k (diff_lags + 1) rows (Reinsel and Ahn 1992), and their
    p-values allow for the length, the lags, the gaps and the persistence of the changes. Without it, they
    are the textbook's, with Doornik's (1998) gamma approximation to the limit distributions. The other
    arguments are those of `VECM`.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(300, 2))
        >>> walk = noise[:, :1].cumsum(0)
        >>> print(jts.stats.johansen(walk + noise * [0, 1]).rank())
        1
    """
    model = VECM(diff_lags, 0, deterministic, seasons)
    data, regressors = model._read_for_fit(y, exog)
    static = model._spec, bool(small_sample), may_hold_nan(data.values, regressors.tree)
    result = run(rank_tests, static, data.operand, regressors)
    warn_of_failures(result.status, stacklevel=3)
    return result._labelled(data.labels)
