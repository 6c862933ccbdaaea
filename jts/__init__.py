from jts._api.arima import AR, ARIMA, ARMA, MA
from jts._optimize.status import Status
