"""Every public function and result method, with its peers' ways to do the same."""

from benchmarks.catalogue import arima, multivariate, smoothing, statistics

GROUPS = {**smoothing.GROUPS, **statistics.GROUPS, **arima.GROUPS, **multivariate.GROUPS}
