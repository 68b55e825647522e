"""Formulas in mgcv's notation, read into terms. Nothing in a formula is ever run."""

import ast
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from halfseen.core.errors import InputError
from halfseen.forecast.models.additive.splines import BASES

MAX_LENGTH = 10_000
MAX_KNOTS = 200
_ONE_PARSER = threading.Lock()  # Python 3.11's parser fails if two threads use it at once
_EXAMPLE = "factor(weekday) + lag_day:factor(weekday) + s(toy, bs='cc', k=20) + te(a, b, k=c(3, 5))"


@dataclass(frozen=True)
class Margin:
    """One variable of a smooth."""

    variable: str
    basis: str
    size: int


@dataclass(frozen=True)
class Term:
    """The product of some spline bases, some factors' indicators and some plain variables."""

    margins: tuple[Margin, ...] = ()
    factors: tuple[str, ...] = ()
    linear: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return (*(margin.variable for margin in self.margins), *self.linear, *self.factors)

    @property
    def name(self) -> str:
        inside = ",".join(margin.variable for margin in self.margins)
        smooth = [f"{'s' if len(self.margins) == 1 else 'te'}({inside})"] if inside else []
        return ":".join([*smooth, *self.linear, *self.factors])


def parse_formula(formula: str) -> tuple[str | None, list[Term]]:
    """The response, if the formula names one before a ~, and the terms."""
    if len(formula) > MAX_LENGTH:
        raise InputError(f"The formula is over {MAX_LENGTH:,} characters long. Use fewer terms.")
    quoted: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        key = f"_quoted_{len(quoted)}"
        quoted[key] = match[1]
        return key

    response, _, right = re.sub(r"`([^`]*)`", stand_in, formula).rpartition("~")
    try:
        if "#" in right:  # the parser would take the rest of the line for a comment
            raise ValueError("# is no part of a term")
        with _ONE_PARSER:
            tree = ast.parse(f"({right.replace(':', '@')})", mode="eval").body
        parts = _operands(tree, ast.Add)
        # R writes the intercept as 1; every model has one.
        terms = [_term(node, quoted) for node in parts if getattr(node, "value", None) != 1]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        raise InputError(
            f"Can't read the formula {formula!r}: {cause}. Write terms as in {_EXAMPLE}, "
            "with backticks around a name that has spaces."
        ) from None
    response = response.strip()
    return quoted.get(response, response) or None, terms


def completed(terms: Sequence[Term]) -> list[Term]:
    """Each term once. A smooth has no constant, so each level of its factor gets one."""
    levels = [Term(factors=term.factors) for term in terms if term.margins and term.factors]
    return list(dict.fromkeys([*terms, *levels]))


def _operands(node: ast.expr, operator: type[ast.operator]) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        return [*_operands(node.left, operator), *_operands(node.right, operator)]
    return [node]


def _name(node: ast.expr, quoted: dict[str, str]) -> str:
    if isinstance(node, ast.Attribute):  # R's names may hold dots
        return f"{_name(node.value, quoted)}.{node.attr}"
    if not isinstance(node, ast.Name):
        raise ValueError(f"{ast.unparse(node)} is not a column name")
    return quoted.get(node.id, node.id)


def _term(node: ast.expr, quoted: dict[str, str]) -> Term:
    margins: list[Margin] = []
    factors: list[str] = []
    linear: list[str] = []
    parts = _operands(node, ast.MatMult)
    for part in parts:
        if not isinstance(part, ast.Call):
            linear.append(_name(part, quoted))
            continue
        function = _name(part.func, quoted)
        names = [_name(argument, quoted) for argument in part.args]
        options = {str(option.arg): option.value for option in part.keywords}
        if function == "factor" and len(names) == 1 and not options:
            factors += names
        elif function in ("s", "te") and names:
            if "by" in options:
                parts += _operands(options.pop("by"), ast.MatMult)
            margins += _margins(names, options)
        else:
            raise ValueError(f"{ast.unparse(part)} is none of factor(x), s(x) and te(x, y)")
    return Term(tuple(margins), tuple(factors), tuple(linear))


def _margins(names: list[str], options: dict[str, ast.expr]) -> list[Margin]:
    if unknown := set(options) - {"bs", "k"}:
        raise ValueError(f"a smooth takes k, bs and by, not {min(unknown)}")
    bases = _each(options.get("bs"), "cr", len(names))
    sizes = _each(options.get("k"), 10 if len(names) == 1 else 5, len(names))
    for basis, size in zip(bases, sizes, strict=True):
        if basis not in BASES:
            raise ValueError(f"bs must be one of {', '.join(BASES)}")
        least = 3 if basis == "cr" else 4
        if not isinstance(size, int) or not least <= size <= MAX_KNOTS:
            raise ValueError(f"k must be a whole number from {least} to {MAX_KNOTS}")
    return [Margin(*fields) for fields in zip(names, bases, sizes, strict=True)]


def _each(node: ast.expr | None, default: object, count: int) -> list[Any]:
    """One value for each margin, from a single value, a tuple or R's c(...)."""
    if isinstance(node, ast.Call):
        node = ast.Tuple(node.args)
    value = default if node is None else ast.literal_eval(node)
    values = list(value) if isinstance(value, tuple | list) else [value] * count
    if len(values) != count:
        raise ValueError("k and bs take one value, or one for each variable")
    return values
