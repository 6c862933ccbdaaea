"""Order selection for each series of a panel."""

import dataclasses

from jts._execution.execute import run
from jts._frames import checks
from jts._frames.data import Data, may_have_gaps
from jts._frames.regressors import read_regressors
from jts._types import UserData
from jts.core.fit import make_fit
from jts.core.model import read_for
from jts.models.arima import outliers, selection
from jts.models.arima.auto_fit import AutoARIMAFit
from jts.models.arima.dynamics import ARIMADynamics
from jts.models.arima.model import MAX_STATE_SIZE
from jts.models.arima.spec import Spec

_SECONDS_PER_STATE = 5e-7  # About the least that a selection takes on one core, for each point and entry.


@dataclasses.dataclass(frozen=True)
class AutoARIMA:
    """Chooses a seasonal ARIMA model for each series, after Hyndman and Khandakar (2008).

    A strong season is differenced once; then the series is differenced until tests find no trend
    in it. A stepwise search picks the other orders and the constant by AICc, from exact likelihoods.

    Args:
        season_length: The period s; 1 for no season.
        max_order: The most that p + q + P + Q may be.
        max_outliers: How many gross outliers of a strongly seasonal series may be treated as missing.

    The other arguments bound the order that they name.
    """

    season_length: int = 1
    _: dataclasses.KW_ONLY
    max_p: int = 5
    max_d: int = 2
    max_q: int = 5
    max_P: int = 2
    max_D: int = 1
    max_Q: int = 2
    max_order: int = 6
    max_outliers: int = outliers.MAX_OUTLIERS

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            object.__setattr__(self, name, checks.whole_number(value, name, int(name == "season_length")))
        if self.max_D > 1:
            raise ValueError(f"`max_D` must be 0 or 1; got {self.max_D}.")
        if self._spec.state_size > MAX_STATE_SIZE:
            raise ValueError(
                f"The largest candidate needs a state of size {self._spec.state_size:,}, over the limit of "
                f"{MAX_STATE_SIZE:,}. Lower `max_P` and `max_Q`, "
                "or model the season with Fourier terms in `exog`."
            )

    def __str__(self) -> str:
        return f"AutoARIMA(season_length={self.season_length})"

    def fit(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> AutoARIMAFit:
        """Selects and fits a model for each series. The arguments are those of `ARIMA.fit`."""
        regressors, data = read_regressors(exog, read_for(self, y, time_axis))
        static = self._spec, self.max_order, self.max_outliers, may_have_gaps(data, regressors)
        estimate, values = run(
            selection.fit,
            static,
            data.operand,
            regressors,
            timed_results=(False, True),
            slow=True,
            seconds_per_value=_SECONDS_PER_STATE * self._spec.state_size,
        )
        batch = estimate.status.shape  # Regressors may have more batch axes than the data.
        kept = Data(values, batch, data.labels if len(batch) == len(data.batch) else None)
        return make_fit(AutoARIMAFit, self, estimate, kept, regressors)

    @property
    def dynamics(self) -> ARIMADynamics:
        return ARIMADynamics(self._spec)

    @property
    def _spec(self) -> Spec:
        seasonal = self.max_P, self.max_D, self.max_Q, self.season_length
        seasonal = seasonal if self.season_length > 1 else (0, 0, 0, 0)
        return Spec(self.max_p, self.max_d, self.max_q, *seasonal, has_mean=True, has_drift=True)
