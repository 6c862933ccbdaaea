"""The exact Gaussian likelihood of a stationary system in standard units."""

from collections.abc import Callable
from functools import partial

from jax import Array

from jts._backend.indexing import element
from jts._kernels import gaussian, kalman
from jts._kernels.objective import Objective
from jts.models.var import filtering
from jts.models.var import form as forms
from jts.models.var.form import Form
from jts.models.var.sample import Sample
from jts.models.var.varma_spec import Spec

Filter = Callable[[Spec, Form, Sample], gaussian.Innovations]


def scalar_filter(spec: Spec, form: Form, sample: Sample) -> kalman.Filter:
    """The filter of the system as a scalar series."""
    form, k = form._replace(loadings=form.loadings @ sample.basis), len(form.cov)
    belief = forms.padded(forms.stationary_state(spec.terms, form, element(sample.z, sample.start, 1)), k)
    data = filtering.observations(form, sample.y, sample.z, sample.start)
    return kalman.Filter(forms.system(form), belief, data, sample.start)


def plain_innovations(spec: Spec, form: Form, sample: Sample) -> gaussian.Innovations:
    """The reference, which any transformation can handle."""
    arguments = scalar_filter(spec, form, sample)
    return kalman.standardize(arguments.data, kalman.run(*arguments))


def fast_innovations(spec: Spec, form: Form, sample: Sample) -> gaussian.Innovations:
    """The same sum of squares and determinant, for forward mode only."""
    return gaussian.condensed(scalar_filter(spec, form, sample))


def objective(function: Callable[..., Array]) -> Objective:
    """Pairs the two implementations of `function(filter, x, data)`."""
    return Objective(partial(function, fast_innovations), partial(function, plain_innovations))
