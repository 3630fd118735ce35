"""Formulas as a graph of a few operations, which can be differentiated and evaluated on arrays.

A node is a number, and is always higher than its operands. Equal formulas are one node. Truth is 1 or 0.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

MAX_NODES = 1_000_000
TIME = -1
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "negative": np.negative,
    "pow": np.power,
    "less": lambda a, b: np.less(a, b) * 1.0,
    "at_most": lambda a, b: np.less_equal(a, b) * 1.0,
    "equal": lambda a, b: np.equal(a, b) * 1.0,
    "select": lambda condition, a, b: np.where(condition != 0, a, b),
    "factorial": np.vectorize(lambda a: math.gamma(a + 1) if 0 <= a < 171 else math.nan, otypes=[float]),
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    **{name: getattr(np, name) for name in "fabs floor sqrt exp log sin cos tan sinh cosh tanh".split()},  # noqa: SIM905
}
COMPARISONS = ("less", "at_most", "equal")


class NotBatchableError(Exception):
    """The model has what the message names, which only libRoadRunner can simulate."""


class Graph:
    def __init__(self) -> None:
        self.operations: list[str] = []
        self.operands: list[tuple[int, ...]] = []
        self.variables: list[frozenset[int]] = []
        """The states, and `TIME`, that each node depends on."""
        self.numbers: dict[int, float] = {}
        self.keys: dict[int, Any] = {}
        self._nodes: dict[Hashable, int] = {}
        self._derivatives: dict[tuple[int, int], int] = {}
        self.zero, self.one = self.number(0), self.number(1)
        self.time = self.variable(TIME)

    def _node(self, key: Hashable, operation: str, operands: tuple[int, ...], variables: Iterable[int] = ()) -> int:
        if key not in self._nodes:
            if len(self.operations) >= MAX_NODES:
                raise NotBatchableError(f"equations of over {MAX_NODES:,} operations")
            self._nodes[key] = len(self.operations)
            self.operations.append(operation)
            self.operands.append(operands)
            self.variables.append(frozenset(variables).union(*(self.variables[each] for each in operands)))
        return self._nodes[key]

    def number(self, value: float) -> int:
        node = self._node(("number", repr(float(value))), "number", ())
        self.numbers[node] = float(value)
        return node

    def variable(self, index: int) -> int:
        return self._node(("variable", index), "variable", (), [index])

    def constant(self, key: Hashable) -> int:
        """A value that is given for each run, and does not change during it."""
        node = self._node(("constant", key), "constant", ())
        self.keys[node] = key
        return node

    def unknown(self, key: Hashable, variables: Iterable[int]) -> int:
        """A value that depends on these variables, and that no formula gives."""
        return self._node(("unknown", key), "unknown", (), variables)

    def __call__(self, operation: str, *operands: int) -> int:
        if all(each in self.numbers for each in operands):
            with np.errstate(all="ignore"):
                return self.number(FUNCTIONS[operation](*(self.numbers[each] for each in operands)))
        simpler = self._simplified(operation, *operands)
        return self._node((operation, operands), operation, operands) if simpler is None else simpler

    def _simplified(self, operation: str, a: int, b: int = -1, c: int = -1) -> int | None:
        zero, one = self.zero, self.one
        match operation:
            case "add" | "subtract" if b == zero:
                return a
            case "add" if a == zero:
                return b
            case "subtract" if a == zero:
                return self("negative", b)
            case "multiply" if zero in (a, b):
                return zero
            case "multiply" if one in (a, b):
                return b if a == one else a
            case "divide" if a == zero or b == one:
                return a
            case "divide" if self.variables[a] and not self.variables[b]:
                return self("multiply", a, self("divide", one, b))
            case "pow" if self.numbers.get(b) in (0, 1, 2, 3, 4):
                return self.fold("multiply", [a] * int(self.numbers[b]), one)
            case "select" if a in self.numbers or b == c:
                return c if self.numbers.get(a) == 0 else b
        return None

    def fold(self, operation: str, operands: Iterable[int], start: int) -> int:
        for operand in operands:
            start = self(operation, start, operand)
        return start

    def below(self, roots: Iterable[int], descend: Callable[[int], Any] = lambda _: True) -> list[int]:
        """The roots and what they are made of, operands first."""
        found, waiting = set(), list(roots)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                if descend(node):
                    waiting += self.operands[node]
        return sorted(found)

    def substituted(self, roots: list[int], replacements: Mapping[int, int]) -> list[int]:
        """The roots, with some nodes replaced by others."""
        new = dict(replacements)
        for node in self.below(roots) if new else ():
            if any(each in new for each in self.operands[node]):
                new[node] = self(self.operations[node], *(new.get(each, each) for each in self.operands[node]))
        return [new.get(root, root) for root in roots]

    def copied(self, source: "Graph", roots: list[int], leaves: Mapping[int, int]) -> list[int]:
        """Formulas of another graph, with nodes of this one for their variables and constants."""
        new: dict[int, int] = {}
        for node in source.below(roots):
            if operands := source.operands[node]:
                new[node] = self(source.operations[node], *(new[each] for each in operands))
            else:
                new[node] = self.number(source.numbers[node]) if node in source.numbers else leaves[node]
        return [new[root] for root in roots]

    def tangents(self, roots: list[int], seed: Callable[[int], int]) -> list[int]:
        """The roots' slopes in one direction. `seed` gives those of the variables, and of the terms that have none."""
        slopes: dict[int, int] = {}
        for node in self.below(roots, self.variables.__getitem__):
            if self.variables[node] and self.operands[node]:
                slopes[node] = self._chain_rule(node, [slopes[each] for each in self.operands[node]])
            else:
                slopes[node] = seed(node)
        return [slopes[root] for root in roots]

    def by_operand(self, node: int, position: int) -> int:
        """The derivative of a node by one of its operands."""
        units = [self.one if each == position else self.zero for each in range(len(self.operands[node]))]
        return self._chain_rule(node, units)

    def derivative(self, root: int, variable: int) -> int:
        known = self._derivatives
        for node in self.below([root], lambda each: variable in self.variables[each] and (each, variable) not in known):
            if variable in self.variables[node] and (node, variable) not in known:
                slopes = [known.get((each, variable), self.zero) for each in self.operands[node]]
                known[node, variable] = self._chain_rule(node, slopes)
        return known.get((root, variable), self.zero)

    def _chain_rule(self, node: int, slopes: list[int]) -> int:
        operation, operands = self.operations[node], self.operands[node]
        if operation == "variable":
            return self.one
        if operation in (*COMPARISONS, "floor"):
            return self.zero
        if operation in ("add", "subtract", "negative"):
            return self(operation, *slopes)
        if operation == "select":
            return self("select", operands[0], *slopes[1:])
        if operation == "divide":
            return self("divide", self("subtract", slopes[0], self("multiply", node, slopes[1])), operands[1])
        terms = (
            self("multiply", self._partial(node, position), slope)
            for position, slope in enumerate(slopes)
            if slope != self.zero
        )
        return self.fold("add", terms, self.zero)

    def _finite(self, node: int) -> int:
        """Replace an infinite slope, as a square root has at 0, with 0. Step control makes up for the error."""
        return self("select", self("less", self("fabs", node), self.number(math.inf)), node, self.zero)

    def _partial(self, node: int, position: int) -> int:
        one, a, b = self.one, self.operands[node][0], self.operands[node][-1]
        match self.operations[node]:
            case "multiply":
                return a if position else b
            case "pow" if position:
                return self._finite(self("multiply", node, self("log", a)))
            case "pow":
                return self._finite(self("multiply", b, self("pow", a, self("subtract", b, one))))
            case "sqrt":
                return self._finite(self("divide", self.number(0.5), node))
            case "fabs":
                return self("select", self("less", a, self.zero), self.number(-1), one)
            case "exp":
                return node
            case "log":
                return self("divide", one, a)
            case "sin" | "sinh" | "cosh" as name:
                return self({"sin": "cos", "sinh": "cosh", "cosh": "sinh"}[name], a)
            case "cos":
                return self("negative", self("sin", a))
            case "tan" | "tanh" as name:
                return self("add" if name == "tan" else "subtract", one, self("multiply", node, node))
            case "asin" | "acos" as name:
                root = self("sqrt", self("subtract", one, self("multiply", a, a)))
                return self._finite(self("divide", self.number(1 if name == "asin" else -1), root))
            case "atan":
                return self("divide", one, self("add", one, self("multiply", a, a)))
        raise NotBatchableError(f"the {self.operations[node]} of a changing value")

    def evaluate(self, roots: list[int], given: Mapping[int, Any]) -> list[Any]:
        """The values of `roots`, from numbers or arrays for the variables and constants below them."""
        values: dict[int, Any] = dict(given)
        with np.errstate(all="ignore"):
            for node in self.below(roots):
                if node in self.numbers:
                    values[node] = self.numbers[node]
                elif node not in values:
                    values[node] = FUNCTIONS[self.operations[node]](*(values[each] for each in self.operands[node]))
        return [values[root] for root in roots]
