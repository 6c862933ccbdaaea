"""The exact Gaussian likelihood of a stationary system in standard units."""

from collections.abc import Callable
from functools import partial

from jax import Array

from jts._backend.indexing import element
from jts._kernels import gaussian, kalman
from jts._kernels.objective import Objective
from jts._math.multivariate import filtering
from jts._math.multivariate import form as forms
from jts._math.multivariate.form import Form
from jts._math.multivariate.sample import Sample
from jts._math.multivariate.varma import Spec

Filter = Callable[[Spec, Form, Sample], gaussian.Innovations]


def _as_scalar_series(
    spec: Spec, form: Form, sample: Sample
) -> tuple[kalman.System, kalman.Belief, kalman.Observations]:
    form, k = form._replace(loadings=form.loadings @ sample.basis), len(form.cov)
    belief = forms.padded(forms.stationary_state(spec.terms, form, element(sample.z, sample.start, 1)), k)
    return forms.system(form), belief, filtering.observations(form, sample.y, sample.z, sample.start)


def plain_innovations(spec: Spec, form: Form, sample: Sample) -> gaussian.Innovations:
    """The reference, which any transformation can handle."""
    system, belief, data = _as_scalar_series(spec, form, sample)
    return kalman.standardize(data, kalman.run(system, belief, data, sample.start))


def fast_innovations(spec: Spec, form: Form, sample: Sample) -> gaussian.Innovations:
    """The same numbers, for forward mode only."""
    return kalman.innovations(*_as_scalar_series(spec, form, sample), sample.start)


def objective(function: Callable[..., Array]) -> Objective:
    """Pairs the two implementations of `function(filter, x, data)`."""
    return Objective(partial(function, fast_innovations), partial(function, plain_innovations))
