"""Tests of the cointegration rank."""

from jts._execution.execute import run
from jts._record import with_labels
from jts._stats.gap_checks import may_hold_nan
from jts._types import UserData
from jts.core.failures import warn_of_failures
from jts.models.var import error_correction
from jts.models.var.johansen import JohansenTest, rank_tests
from jts.models.var.model import read_sample
from jts.models.var.vecm import VECM


def johansen(
    y: UserData,
    diff_lags: int = 1,
    deterministic: str = VECM.deterministic,
    seasons: int = 0,
    *,
    exog: UserData = None,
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
    spec = error_correction.Spec(model.diff_lags, 0, model.deterministic, model.seasons)
    data, regressors = read_sample(y, exog, model.diff_lags + 1, spec.terms, model)
    static = spec, bool(small_sample), may_hold_nan(data.values, regressors.tree)
    result = run(rank_tests, static, data.operand, regressors)
    warn_of_failures(result.status, stacklevel=3)
    return with_labels(result, data.labels)
