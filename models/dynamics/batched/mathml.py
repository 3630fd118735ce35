"""SBML's mathematics in the operations of a `Graph`."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Protocol

import libsbml

from phosflow.models.dynamics.batched.expressions import Graph, NotBatchableError

KINDS = {
    getattr(libsbml, name): name.lower().removeprefix("ast_").removeprefix("function_").removeprefix("logical_")
    for name in dir(libsbml)
    if name.startswith("AST_")
}
CONSTANTS = {
    "constant_e": math.e,
    "constant_pi": math.pi,
    "constant_true": 1,
    "constant_false": 0,
    "name_avogadro": 6.02214179e23,
}
SAME = ("exp", "floor", "factorial", "sin", "cos", "tan", "sinh", "cosh", "tanh", "divide")
DIRECT = {name: name for name in SAME} | {"abs": "fabs", "ln": "log", "power": "pow"}
DIRECT |= {"arcsin": "asin", "arccos": "acos", "arctan": "atan"}
RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}
RELATIONS = {"lt": "less", "leq": "at_most", "eq": "equal", "gt": "less", "geq": "at_most"}


class Scope(Protocol):
    """What the names in a formula mean."""

    graph: Graph
    model: Any

    def value(self, name: str) -> int: ...

    def rate_of(self, node: int) -> int: ...


def translate(term: Any, scope: Scope, arguments: Mapping[str, int] = {}) -> int:
    kind, graph = KINDS[term.getType()], scope.graph
    if term.isNumber():
        return graph.number(term.getValue())
    if kind in CONSTANTS:
        return graph.number(CONSTANTS[kind])
    if kind == "name_time":
        return graph.time
    if kind == "name":
        return arguments[term.getName()] if term.getName() in arguments else scope.value(term.getName())
    children = list(map(term.getChild, range(term.getNumChildren())))
    # A long sum is read as a chain of pairs, which is too deep to recurse into.
    while kind in ("plus", "times") and children and children[0].getType() == term.getType():
        children[:1] = map(children[0].getChild, range(children[0].getNumChildren()))
    operands = [translate(child, scope, arguments) for child in children]
    if kind == "rate_of":
        return scope.rate_of(operands[0])
    if kind != "function":
        return applied(graph, kind, operands)
    function = scope.model.getFunctionDefinition(term.getName())
    if function.getBody() is None:
        raise NotBatchableError(f"the function {term.getName()!r}, which has no formula")
    names = [function.getArgument(index).getName() for index in range(function.getNumArguments())]
    return translate(function.getBody(), scope, dict(zip(names, operands, strict=True)))


def applied(graph: Graph, kind: str, operands: list[int]) -> int:
    zero, one = graph.zero, graph.one
    if kind in DIRECT:
        return graph(DIRECT[kind], *operands)
    if kind in RECIPROCALS:
        return graph("divide", one, graph(RECIPROCALS[kind], *operands))
    if kind.startswith("arc") and kind[3:] in RECIPROCALS:
        return applied(graph, "arc" + RECIPROCALS[kind[3:]], [graph("divide", one, *operands)])
    if (relation := kind.removeprefix("relational_")) in RELATIONS:
        chain = operands[::-1] if relation in ("gt", "geq") else operands
        return graph.fold("multiply", (graph(RELATIONS[relation], *pair) for pair in pairwise(chain)), one)
    match kind, operands:
        case "plus", _:
            return graph.fold("add", operands, zero)
        case "times", _:
            # Constant factors come first, so that their product is computed once for a run.
            return graph.fold("multiply", sorted(operands, key=lambda node: bool(graph.variables[node])), one)
        case "minus", _:
            return graph("subtract" if len(operands) == 2 else "negative", *operands)
        case "root", [degree, a]:
            is_square = graph.numbers.get(degree) == 2
            return graph("sqrt", a) if is_square else graph("pow", a, graph("divide", one, degree))
        case "log", [base, a]:
            return graph("divide", graph("log", a), graph("log", base))
        case "ceiling", [a]:
            return graph("negative", graph("floor", graph("negative", a)))
        case "quotient", [a, b]:
            whole = graph("floor", graph("fabs", ratio := graph("divide", a, b)))
            return graph("select", graph("less", ratio, zero), graph("negative", whole), whole)
        case "rem", [a, b]:
            return graph("subtract", a, graph("multiply", b, applied(graph, "quotient", operands)))
        case "min" | "max", [best, *others]:
            for other in others:
                is_less = graph("less", other, best)
                best = graph("select", is_less, *((other, best) if kind == "min" else (best, other)))
            return best
        case "arcsinh" | "arccosh", [a]:
            size = graph("fabs", a) if kind == "arcsinh" else a
            root = graph("sqrt", graph("add" if kind == "arcsinh" else "subtract", graph("multiply", a, a), one))
            value = graph("log", graph("add", size, root))
            return graph("select", graph("less", a, zero), graph("negative", value), value)
        case "arctanh", [a]:
            ratio = graph("divide", graph("add", one, a), graph("subtract", one, a))
            return graph("multiply", graph.number(0.5), graph("log", ratio))
        case "piecewise", _:
            value = operands[-1] if len(operands) % 2 else graph.number(math.nan)
            for piece, condition in reversed(list(zip(operands[::2], operands[1::2], strict=False))):
                value = graph("select", condition, piece, value)
            return value
    return _logic(graph, kind, operands)


def _logic(graph: Graph, kind: str, operands: list[int]) -> int:
    def negated(node: int) -> int:
        return graph("select", node, graph.zero, graph.one)

    match kind:
        case "not":
            return negated(operands[0])
        case "relational_neq":
            return negated(graph("equal", *operands))
        case "and":
            return graph.fold("multiply", (negated(negated(each)) for each in operands), graph.one)
        case "or":
            return negated(graph.fold("multiply", map(negated, operands), graph.one))
        case "implies":
            return _logic(graph, "or", [negated(operands[0]), operands[1]])
        case "xor":
            odd = graph.zero
            for each in operands:
                odd = graph("select", each, negated(odd), odd)
            return odd
    raise NotBatchableError(f"the MathML operator {kind!r}")
