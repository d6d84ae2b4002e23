"""A user's smoothing curve λ(N): the weight of an item's own mean when it has N votes."""

import ast
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from streamrank.core.tables.arrays import Floats, once_each
from streamrank.errors import SettingError

_LONGEST = 200
_SLACK = 1e-12
_CHECKED = [*range(1000), *np.geomspace(1000, 1e11, 400).round().tolist()]
_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_FUNCTIONS: dict[tuple[str, int], Any] = {
    **{(name, 1): getattr(np, name) for name in ("exp", "log", "log2", "log10", "sqrt", "tanh")},
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}


def checked_curve(given: Any) -> Callable[[Floats], Floats]:
    """Vectorise a formula in `n`, or a function of one number, once it meets the three conditions.

    >>> checked_curve("n / (n + 3)")(np.array([0.0, 1.0])).tolist()
    [0.0, 0.25]
    """
    function = given if callable(given) else _formula(str(given))

    @lru_cache(1 << 16)
    @np.errstate(all="ignore")
    def weight(n: float) -> float:
        try:
            value = float(function(n))
        except (ArithmeticError, TypeError, ValueError) as error:
            raise SettingError(f"curve fails at n = {n:g}: {error}") from None
        if not -_SLACK <= value <= 1 + _SLACK:
            raise SettingError(f"curve must stay within 0 and 1, but is {value:g} at n = {n:g}")
        return min(max(value, 0.0), 1.0)

    if weight(0.0) > _SLACK:
        raise SettingError(f"curve must start at 0, but is {weight(0.0):g} at n = 0")
    for fewer, more in pairwise(map(float, _CHECKED)):
        if weight(more) < weight(fewer) - _SLACK:
            raise SettingError(f"curve must rise, but falls from n = {fewer:g} to n = {more:g}")
    if weight(_CHECKED[-1]) <= _SLACK:
        raise SettingError("curve must rise, but stays at 0")

    def weights(n: Floats) -> Floats:
        return np.reshape([*map(weight, np.maximum(n, 0.0).ravel().tolist())], np.shape(n))

    @np.errstate(all="ignore")
    def at_once(n: Floats) -> Floats:
        values = np.broadcast_to(function(np.maximum(n, 0.0)), np.shape(n))
        fine = ((values >= -_SLACK) & (values <= 1 + _SLACK)).all()
        return values.clip(0, 1) if fine else weights(n)

    # A formula takes columns. Faded votes need that, since hardly two items have the same N.
    return lambda n: (
        at_once(n) if np.size(n) > 32 and not callable(given) else once_each(weights, n)
    )


def _formula(text: str) -> Callable[[Any], Any]:
    """Read arithmetic on `n`. Nothing else in the text can run."""
    names = ", ".join(name for name, _ in _FUNCTIONS)
    problem = f"curve must be a formula of up to {_LONGEST} characters in n, + - * / ^ and {names}"

    def build(node: ast.expr) -> Callable[[float], Any]:
        match node:
            case ast.Name("n" | "N"):
                return lambda n: n
            case ast.Constant(int() | float() as number):
                return lambda n: float(number)
            case ast.UnaryOp(ast.USub(), operand):
                return call(np.negative, operand)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return call(_OPERATORS[type(operator)], left, right)
            case ast.Call(ast.Name(name), arguments, []) if (name, len(arguments)) in _FUNCTIONS:
                return call(_FUNCTIONS[name, len(arguments)], *arguments)
        raise SettingError(f"{problem}; it has {ast.unparse(node)!r}")

    def call(function: Any, *nodes: ast.expr) -> Callable[[float], Any]:
        parts = [build(node) for node in nodes]
        return lambda n: function(*(part(n) for part in parts))

    try:
        tree = ast.parse(text.strip().replace("^", "**") * (len(text) <= _LONGEST), mode="eval")
    except (SyntaxError, ValueError):
        raise SettingError(f"{problem}, not {text[:_LONGEST]!r}") from None
    return build(tree.body)
