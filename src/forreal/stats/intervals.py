"""Critical values of 95% confidence intervals."""

from typing import TypeVar

from forreal._utils.arrays import Floats

Z_95 = 1.959963984540054  # the 0.975 quantile of the standard normal distribution

Number = TypeVar("Number", float, Floats)


def approximate_t_95(degrees_of_freedom: Number) -> Number:
    """Return Student's 0.975 quantile, to within 0.01 from 9 degrees of freedom, without scipy."""
    return Z_95 + 2.7 / degrees_of_freedom
