"""Arithmetic on arrays from a protocol's text. It can name numbers and a few functions, and nothing else."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from simpleeval import SimpleEval

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array
from readerlab.protocols.angles import wrap


class _Function(NamedTuple):
    compute: Callable[..., Any]
    arguments: int


def _as_number(test: Callable[..., Any]) -> Callable[..., Any]:
    """A test that gives 1 or 0, since NumPy adds booleans as a logical or."""
    return lambda *operands: test(*operands).astype(float)


_OPERATORS: dict[type, Callable[..., Any]] = {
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
_FUNCTIONS = {
    "abs": _Function(np.abs, 1),
    "sqrt": _Function(np.sqrt, 1),
    "exp": _Function(np.exp, 1),
    "log": _Function(np.log, 1),
    "sin": _Function(np.sin, 1),
    "cos": _Function(np.cos, 1),
    "min": _Function(np.minimum, 2),
    "max": _Function(np.maximum, 2),
    "hypot": _Function(np.hypot, 2),
    "wrap": _Function(wrap, 2),
    "where": _Function(np.where, 3),
}
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Load, ast.Constant)
_ALLOWED_NODES = (*_STRUCTURE, *_OPERATORS)


class Expression:
    """A checked formula. Call it with a value or an array for each of its names.

    >>> float(Expression("1 + 2 * (d > 3)")({"d": 5.0}))
    3.0
    """

    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        if len(self.text) > limits.EXPRESSION_CHARACTERS:
            raise InputError(f"the expression is past the limit of {limits.EXPRESSION_CHARACTERS} characters.")
        # People write powers with ^, which in Python would bind more loosely than +.
        source = self.text.replace("^", "**").lower()
        try:
            # Python only warns of some slips, such as "2if".
            with warnings.catch_warnings(action="error"):
                self.tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"'{self.text}' is not an arithmetic expression.") from None
        self._check(self.tree, depth=0)

    def _check(self, node: ast.AST, depth: int) -> None:
        if depth > limits.EXPRESSION_DEPTH:
            raise InputError(f"the expression nests past the limit of {limits.EXPRESSION_DEPTH} operations.")
        if not isinstance(node, _ALLOWED_NODES):
            raise InputError(f"'{self.text}' may hold only numbers, names, + - * / ^, comparisons and functions.")
        match node:
            case ast.Constant(value=value) if not (isinstance(value, int | float) and value < 1e300):
                raise InputError(f"'{self.text}' holds something that is not a finite number.")
            case ast.Compare(ops=comparisons) if len(comparisons) > 1:
                raise InputError(f"in '{self.text}', write 'a < b and b < c' for 'a < b < c'.")
            case ast.Call():
                _check_call(node)
        for child in ast.iter_child_nodes(node):
            # Operators are nodes too, but only operands nest.
            self._check(child, depth + 1 if isinstance(child, ast.expr) else depth)

    @cached_property
    def names(self) -> frozenset[str]:
        """The names that need values, in lower case."""
        nodes = list(ast.walk(self.tree))
        functions = [node.func for node in nodes if isinstance(node, ast.Call)]
        names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
        return frozenset(names - {"pi"})

    def in_words(self, meanings: Mapping[str, str]) -> str:
        """The formula for someone who doesn't program, with each name replaced by its meaning."""

        def meaning(word: re.Match[str]) -> str:
            name = word[0].lower()
            return f"[{meanings[name]}]" if name in meanings else word[0]

        text = re.sub(r"\w+", meaning, self.text.replace("**", "^").replace("*", "×"))
        nodes = list(ast.walk(self.tree))
        if any(isinstance(node, ast.Compare) for node in nodes):
            text += ", where a comparison counts as 1 if true and 0 if not"
        return text

    def __call__(self, values: Mapping[str, Any]) -> Array:
        functions = {name: function.compute for name, function in _FUNCTIONS.items()}
        evaluator = SimpleEval(_OPERATORS, functions, {"pi": np.pi, **values})

        def evaluate(node: ast.AST) -> Any:
            return evaluator.eval(self.text, previously_parsed=node)

        # The stock nodes short-circuit, which arrays can't, and keep integers, which overflow.
        evaluator.nodes |= {
            ast.Constant: lambda node: np.float64(node.value),
            ast.IfExp: lambda node: np.where(evaluate(node.test), evaluate(node.body), evaluate(node.orelse)),
            ast.BoolOp: lambda node: reduce(_OPERATORS[type(node.op)], map(evaluate, node.values)),
        }
        with np.errstate(all="ignore"):
            return np.asarray(evaluate(self.tree), dtype=float)


def _check_call(call: ast.Call) -> None:
    name = ast.unparse(call.func)
    if name not in _FUNCTIONS:
        raise unknown("function", name, _FUNCTIONS)
    if len(call.args) != _FUNCTIONS[name].arguments:
        raise InputError(f"{name} takes {_FUNCTIONS[name].arguments} argument(s).")
