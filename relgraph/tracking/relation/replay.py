"""A torch function as the NumPy calls that it comes down to, for arrays so small that calling is most of the cost.

The model stays the only statement of its equations: it is traced once, and each operation becomes one line.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relgraph.compiled import compiled

THREADED = 1 << 19  # multiplications. NumPy would spread a larger product over threads that torch's setting misses.
DTYPES = {"Float": np.float32, "Double": np.float64}

# The arguments are numbered as in torch's schemas. Rows are gathered and scattered whole, as PyG does it.
LINES = {
    "abs": "np.abs({0})",
    "add": "{0} + {1}",
    "add_": "np.add({0}, {1}, {0})",
    "cat": "np.concatenate({0}, {1})",
    "clamp": "np.minimum(np.maximum({0}, {1}), {2})",
    "clamp_max": "np.minimum({0}, {1})",
    "clamp_min": "np.maximum({0}, {1})",
    "div": "{0} / {1}",
    "exp": "np.exp({0})",
    "index_add_": "add_rows({0}, {2}, {3})",
    "index_select": "{0}.take({2}, {1})",
    "leaky_relu": "rectify({0}.copy(), {1})",
    "leaky_relu_": "rectify({0}, {1})",
    "linear": "linear({0}, {1}, {2})",
    "log1p": "np.log1p({0})",
    "matmul": "{0}.dot({1})",
    "mul": "{0} * {1}",
    "mul_": "np.multiply({0}, {1}, {0})",
    "neg": "-{0}",
    "new_ones": "np.ones({1}, {0}.dtype)",
    "new_zeros": "np.zeros({1}, {0}.dtype)",
    "pow": "{0} ** {1}",
    "relu": "rectify({0}.copy(), 0.0)",
    "relu_": "rectify({0}, 0.0)",
    "scatter_add_": "add_rows({0}, {2}, {3})",
    "scatter_reduce_": "largest({0}, {2}, {3})",
    "sigmoid_": "sigmoid({0})",
    "silu": "{0} * sigmoid({0})",
    "size": "{0}.shape[{1}]",
    "squeeze": "{0}.squeeze({1})",
    "sub": "{0} - {1}",
    "tanh_": "np.tanh({0}, {0})",
    "view": "{0}.reshape({1})",
}
UNCHANGED = ("detach", "expand_as", "Int", "NumToTensor")  # NumPy broadcasts by itself, and its sizes are numbers


def replay(function: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Callable[..., np.ndarray] | None:
    """The function for arrays of any length, which shares its weights, or ``None`` if it has an unknown operation."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the checks on sizes, which the engine's inputs always pass
        graph = torch.jit.trace(lambda *tensors: function(*tensors), tuple(inputs), check_trace=False).graph
    helpers = _linear, _add_rows, _largest, _rectify, _sigmoid
    scope: dict[str, Any] = {"np": np} | {helper.__name__.lstrip("_"): helper for helper in helpers}
    names = {value: f"input_{index}" for index, value in enumerate(graph.inputs())}
    lines = [f"def replayed({', '.join(names.values())}):"]
    for node in graph.nodes():
        kind, arguments = node.kind().partition("::")[2], [names[value] for value in node.inputs()]
        names |= {value: f"value_{value.unique()}" for value in node.outputs()}
        if kind == "Constant":
            scope[names[node.output()]] = _constant(node.output())
        elif kind in UNCHANGED or (kind == "to" and _dtype(node.output()) is _dtype(node.inputsAt(0))):
            names[node.output()] = arguments[0]
        elif line := _line(kind, node, arguments, [scope.get(name) for name in arguments]):
            lines.append(f"{', '.join(names[value] for value in node.outputs())} = {line.format(*arguments)}")
        else:
            return None
    exec("\n    ".join([*lines, f"return {names[next(graph.outputs())]}"]), scope)
    return scope["replayed"]


def _line(kind: str, node: Any, arguments: list[str], known: list[Any]) -> str | None:
    """An operation in NumPy, given those of its arguments that are ``known`` constants."""
    match kind:
        case "ListConstruct":
            return f"[{', '.join(arguments)}]"
        case "ListUnpack":
            return "{0}"
        case "select":
            return f"{{0}}[{':, ' * known[1]}{known[2]}]"
        case "slice":
            return f"{{0}}[{':, ' * known[1]}{known[2]}:{known[3]}]"
        case "unsafe_chunk":
            width = node.inputsAt(0).type().sizes()[1] // known[1]
            return ", ".join(f"{{0}}[:, {part * width}:{(part + 1) * width}]" for part in range(known[1]))
        case "sum":
            return "np.add.reduce({0}, {1}[0], keepdims={2})"
        case "to":
            return f"{{0}}.astype(np.{_dtype(node.output()).__name__})"
        case "clamp" if known[1] is None or known[2] is None:
            return "np.minimum({0}, {2})" if known[1] is None else "np.maximum({0}, {1})"
    return LINES.get(kind)


def _constant(value: Any) -> Any:
    """NumPy is quickest with a number that is an array of its operation's type."""
    constant = value.toIValue()
    if not isinstance(constant, Tensor):
        return constant
    dtype = _dtype(value.uses()[0].user.output()) if value.uses() else None
    return (
        constant.numpy() if constant.dim() else constant.item() if dtype is None else np.array(constant.item(), dtype)
    )


def _dtype(value: Any) -> Any:
    return DTYPES.get(value.type().scalarType())


def _linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    small = len(x) * weight.size < THREADED
    out = x.dot(weight.T) if small else torch.from_numpy(x).mm(torch.from_numpy(weight.T)).numpy()
    return out if bias is None else _add_bias(out, bias)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return _centre(np.tanh(x / 2))


def _add_rows(totals: np.ndarray, index: np.ndarray, values: np.ndarray) -> np.ndarray:
    if values.ndim == 1:
        np.add.at(totals, index, values)
        return totals
    return _sum_into(totals, index.ravel(), values)


def _largest(totals: np.ndarray, index: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of one column, for a softmax, which reads no row that has no value."""
    totals.fill(-np.inf)
    np.maximum.at(totals.ravel(), index.ravel(), values.ravel())
    return totals


@compiled
def _add_bias(x: np.ndarray, bias: np.ndarray) -> np.ndarray:
    for row in range(len(x)):
        for column in range(len(bias)):
            x[row, column] += bias[column]
    return x


@compiled
def _rectify(x: np.ndarray, slope: float) -> np.ndarray:
    values, factor = x.reshape(-1), np.float32(slope)
    for place in range(len(values)):
        values[place] = values[place] if values[place] > 0 else factor * values[place]
    return x


@compiled
def _centre(x: np.ndarray) -> np.ndarray:
    values, half = x.reshape(-1), np.float32(0.5)
    for place in range(len(values)):
        values[place] = half + half * values[place]
    return x


@compiled
def _sum_into(totals: np.ndarray, index: np.ndarray, values: np.ndarray) -> np.ndarray:
    for row in range(len(values)):
        total, value = totals[index[row]], values[row]
        for column in range(len(value)):
            total[column] += value[column]
    return totals
