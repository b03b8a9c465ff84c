"""Arithmetic on arrays from a protocol's text. It can name numbers and a few functions, and nothing else."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np
from simpleeval import SimpleEval

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array


def _as_number(test: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: test(*operands).astype(float)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: _as_number(np.less),
    ast.LtE: _as_number(np.less_equal),
    ast.Gt: _as_number(np.greater),
    ast.GtE: _as_number(np.greater_equal),
    ast.Eq: _as_number(np.equal),
    ast.NotEq: _as_number(np.not_equal),
    ast.And: _as_number(np.logical_and),
    ast.Or: _as_number(np.logical_or),
    ast.Not: _as_number(np.logical_not),
}
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "abs": (np.abs, 1),
    "sqrt": (np.sqrt, 1),
    "exp": (np.exp, 1),
    "log": (np.log, 1),
    "sin": (np.sin, 1),
    "cos": (np.cos, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "hypot": (np.hypot, 2),
    "where": (np.where, 3),
}
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Load, ast.Constant)


class Expression:
    """A checked formula.

    >>> float(Expression("1 + 2 * (d > 3)")({"d": 5.0}))
    3.0
    """

    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        if len(self.text) > limits.EXPRESSION_CHARACTERS:
            raise InputError(f"the expression is past the limit of {limits.EXPRESSION_CHARACTERS} characters.")
        try:
            # People write powers with ^, which in Python would bind more loosely than +.
            with warnings.catch_warnings(action="error"):
                self.tree = ast.parse(self.text.replace("^", "**").lower(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"'{self.text}' is not an arithmetic expression.") from None
        self._check(self.tree, depth=0)

    def _check(self, node: ast.AST, depth: int) -> None:
        if depth > limits.EXPRESSION_DEPTH:
            raise InputError(f"the expression nests past the limit of {limits.EXPRESSION_DEPTH} operations.")
        if not isinstance(node, (*_STRUCTURE, *OPERATORS)):
            raise InputError(f"'{self.text}' may hold only numbers, names, + - * / ^, comparisons and functions.")
        if isinstance(node, ast.Constant) and not (isinstance(node.value, int | float) and node.value < 1e300):
            raise InputError(f"'{self.text}' holds something that is not a finite number.")
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            raise InputError(f"in '{self.text}', write 'a < b and b < c' for 'a < b < c'.")
        if isinstance(node, ast.Call):
            if (name := ast.unparse(node.func)) not in FUNCTIONS:
                raise unknown("function", name, FUNCTIONS)
            if len(node.args) != FUNCTIONS[name][1]:
                raise InputError(f"{name} takes {FUNCTIONS[name][1]} argument(s).")
        for child in ast.iter_child_nodes(node):
            self._check(child, depth + 1)

    @cached_property
    def names(self) -> frozenset[str]:
        nodes = list(ast.walk(self.tree))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        return frozenset(node.id for node in nodes if isinstance(node, ast.Name) and node not in called) - {"pi"}

    def __call__(self, values: Mapping[str, Any]) -> Array:
        functions = {name: function for name, (function, _) in FUNCTIONS.items()}
        evaluator = SimpleEval(OPERATORS, functions, {"pi": np.pi, **values})

        def value(node: ast.AST) -> Any:
            return evaluator.eval(self.text, previously_parsed=node)

        # The stock nodes short-circuit, which arrays can't, and keep integers, which overflow.
        evaluator.nodes |= {
            ast.Constant: lambda node: np.float64(node.value),
            ast.IfExp: lambda node: np.where(value(node.test), value(node.body), value(node.orelse)),
            ast.BoolOp: lambda node: reduce(OPERATORS[type(node.op)], map(value, node.values)),
        }
        with np.errstate(all="ignore"):
            return np.asarray(value(self.tree), dtype=float)
