"""Plain loops over a frame's few boxes, compiled by Numba. As NumPy calls, they would be nearly all overhead."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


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
