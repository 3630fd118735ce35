"""PEtab's formulas, read by their grammar into the operations of a `Graph`. No text is ever run."""

import math
import re
import zlib
from collections.abc import Callable

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.expressions import Graph
from phosflow.models.dynamics.batched.mathml import RECIPROCALS, applied

MAX_CHARACTERS, MAX_DEPTH = 10_000, 40
TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[A-Za-z_]\w*|\*\*|[<>=!]=|&&|\|\||\S", re.ASCII)
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
RELATIONS = {"<": "lt", "<=": "leq", ">": "gt", ">=": "geq", "==": "eq", "!=": "neq"}
# From the loosest to the tightest. Signs and powers are tighter still.
OPERATORS = (
    {"&&": "and", "||": "or"},
    {sign: f"relational_{name}" for sign, name in RELATIONS.items()},
    {"+": "plus", "-": "minus"},
    {"*": "times", "/": "divide"},
)
WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf}
ANGULAR = [prefix + name for name in (*RECIPROCALS, *RECIPROCALS.values()) for prefix in ("", "arc")]
UNARY = [*ANGULAR, "exp", "ln", "log2", "log10", "sqrt", "abs", "sign"]
ARITIES = {**dict.fromkeys(UNARY, (1,)), "log": (1, 2), "pow": (2,), "min": (2,), "max": (2,)}


class _Parser:
    def __init__(self, text: str, graph: Graph, value: Callable[[str], int]) -> None:
        self.text, self.graph, self.value, self.depth = text, graph, value, 0
        if len(text) > MAX_CHARACTERS:
            raise self.error(f"is past the limit of {MAX_CHARACTERS:,} characters")
        self.tokens = ["", *reversed(TOKEN.findall(text))]

    def error(self, fault: str) -> ModelError:
        return ModelError(f"The formula {self.text[:80]!r} {fault}. Correct it.")

    def accept(self, *tokens: str) -> bool:
        return self.tokens[-1] in tokens and bool(self.tokens.pop())

    def unexpected(self) -> ModelError:
        return self.error(f"has an unexpected {self.tokens[-1][:20]!r}" if self.tokens[-1] else "ends too soon")

    def close(self) -> None:
        if not self.accept(")"):
            raise self.unexpected()

    def expression(self, level: int = 0) -> int:
        if level == len(OPERATORS):
            return self.signed()
        node = self.expression(level + 1)
        while self.tokens[-1] in OPERATORS[level]:
            node = applied(self.graph, OPERATORS[level][self.tokens.pop()], [node, self.expression(level + 1)])
        return node

    def signed(self) -> int:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"is nested over {MAX_DEPTH} levels deep")
        if self.tokens[-1] in ("+", "-", "!"):
            node = applied(self.graph, {"+": "plus", "-": "minus", "!": "not"}[self.tokens.pop()], [self.signed()])
        else:
            node = self.atom()
            if self.accept("^", "**"):
                node = self.call("pow", [node, self.signed()])
        self.depth -= 1
        return node

    def atom(self) -> int:
        token = self.tokens[-1]
        if self.accept("("):
            node = self.expression()
            self.close()
            return node
        if re.match(r"\.?\d", token, re.ASCII):
            if math.isinf(number := float(self.tokens.pop())):
                raise self.error("has a number that is too large")
            return self.graph.number(number)
        if not NAME.fullmatch(token):
            raise self.unexpected()
        self.tokens.pop()
        if not self.accept("("):
            return self.graph.number(WORDS[token.lower()]) if token.lower() in WORDS else self.value(token)
        if token not in (*ARITIES, "piecewise"):
            raise self.error(f"calls {token[:40]!r}, which is not one of PEtab's functions")
        operands = [self.expression()]
        while self.accept(","):
            operands.append(self.expression())
        self.close()
        return self.call(token, operands)

    def call(self, name: str, operands: list[int]) -> int:
        graph = self.graph
        if name == "piecewise" and len(operands) % 2:
            return applied(graph, name, operands)
        if len(operands) not in ARITIES.get(name, ()):
            raise self.error(f"gives {name} the wrong number of arguments")
        match name, operands:
            case "log", [a]:
                return graph("log", a)
            case "log", [a, base]:
                return applied(graph, "log", [base, a])
            case "log2" | "log10", [a]:
                return applied(graph, "log", [graph.number(int(name[3:])), a])
            case "sign", [a]:
                return graph("subtract", graph("less", graph.zero, a), graph("less", a, graph.zero))
            case "sqrt" | "pow", _:
                return graph(name, *operands)
        return applied(graph, name, operands)

    def whole(self) -> int:
        node = self.expression()
        if self.tokens[-1]:
            raise self.unexpected()
        return node


def parse(text: str, graph: Graph, value: Callable[[str], int]) -> int:
    """`value` gives the node for each name."""
    return _Parser(text, graph, value).whole()


class _Screen(_Parser):
    def call(self, name: str, operands: list[int]) -> int:
        if name not in ("piecewise", "min", "max") and any(math.isinf(self.graph.numbers[each]) for each in operands):
            raise self.error("has a number that is too large")
        return super().call(name, operands)


def screen(text: str) -> list[str]:
    """The names in a formula. Refuses one that is malformed, or that exact arithmetic would never finish: 9^9^9^9."""
    graph, names = Graph(), []

    def any_value(name: str) -> int:
        names.append(name)
        return graph.number(0.5 + zlib.crc32(name.encode()) / 2**34)

    _Screen(text, graph, any_value).whole()
    return names
