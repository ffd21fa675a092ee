"""Checking a tracker's settings."""

import math
from numbers import Real

from relgraph.errors import InputError


def check_range(lowest: float, highest: float = math.inf, /, **settings: float) -> None:
    """Refuse any setting that is not a finite number within the bounds, which are inclusive."""
    for name, value in settings.items():
        if not (isinstance(value, Real) and math.isfinite(value) and lowest <= value <= highest):
            bounds = f"of {lowest:g} or more" if highest == math.inf else f"from {lowest:g} to {highest:g}"
            raise InputError(f"{name} must be a finite number {bounds}; got {value!r}")
