"""Plain loops over a frame's few boxes, compiled by Numba. As NumPy calls, they would be nearly all overhead."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "nogil": True}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, and keep the result on disk if any cache folder can be written.

    Numba notices a change to the function's own file only. After editing a formula that another file's compiled
    function calls, delete ``__pycache__``.
    """
    try:
        return njit(function, cache=True, **_OPTIONS)
    except RuntimeError:
        return njit(function, **_OPTIONS)


def compiled_part(function: Callable[..., Any]) -> Any:
    """A function for compiled ones to call, which saves compiling its entry from Python. There it runs as it is."""
    return register_jitable(**_OPTIONS)(function)


@compiled_part
def keep_least(costs: np.ndarray, items: np.ndarray, count: int, cost: float, item: int) -> int:
    """Put an item among the ``count`` cheapest so far, which are in order, if it belongs there. Returns their count."""
    place = min(count, len(costs) - 1)
    if count == len(costs) and not cost < costs[place]:
        return count
    while place and costs[place - 1] > cost:
        costs[place], items[place] = costs[place - 1], items[place - 1]
        place -= 1
    costs[place], items[place] = cost, item
    return min(count + 1, len(costs))
