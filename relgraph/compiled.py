"""Plain loops over a frame's few boxes, compiled by Numba. As NumPy calls, they would be nearly all overhead."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, and keep the result on disk if any cache folder can be written.

    Numba notices a change to the function's own file only. After editing a formula that another file's compiled
    function calls, delete ``__pycache__``.
    """
    try:
        return njit(function, cache=True, error_model="numpy")
    except RuntimeError:
        return njit(function, error_model="numpy")
