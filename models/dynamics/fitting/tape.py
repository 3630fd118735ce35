"""Evaluate many small formulas with their gradients, as a list of instructions on one array."""

import math
from collections.abc import Iterable

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel
from phosflow.models.dynamics.batched.expressions import FUNCTIONS, Graph

MAX_VALUES = 30_000_000
CODES = {name: code for code, name in enumerate(FUNCTIONS)}
ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATIVE, POW = map(CODES.get, "add subtract multiply divide negative pow".split())  # noqa: SIM905
LESS, AT_MOST, EQUAL, SELECT, FABS, FLOOR = map(CODES.get, "less at_most equal select fabs floor".split())  # noqa: SIM905
SQRT, EXP, LOG, SIN, COS, TAN, SINH, COSH = map(CODES.get, "sqrt exp log sin cos tan sinh cosh".split())  # noqa: SIM905
TANH, ASIN, ACOS, ATAN = map(CODES.get, ("tanh", "asin", "acos", "atan"))
FIRST_TERM, NEXT_TERM = -1, -2


@kernel()
def play(instructions: Ints, memory: Floats, n_slopes: int) -> None:
    """An instruction is its code, the place of its result, and those of three operands."""
    for row in range(len(instructions)):
        code, result, second = instructions[row, 0], instructions[row, 1], instructions[row, 3]
        a, b = memory[instructions[row, 2]], memory[second]
        if code < 0:
            # A slope of 0 stays 0 beside an infinite factor, and so does a branch that is not taken.
            for index in range(1, n_slopes + 1):
                slope = memory[second + index]
                term = a * slope if a != 0 and slope != 0 else 0.0
                memory[result + index] = term if code == FIRST_TERM else memory[result + index] + term
            continue
        if code == MULTIPLY:
            a *= b
        elif code == ADD:
            a += b
        elif code == SUBTRACT:
            a -= b
        elif code == DIVIDE:
            a /= b
        elif code == NEGATIVE:
            a = -a
        elif code == POW:
            a **= b
        elif code == SELECT:
            a = b if a != 0 else memory[instructions[row, 4]]
        elif code in (LESS, AT_MOST, EQUAL):
            a = 1.0 if (a < b and code != EQUAL) or (a == b and code != LESS) else 0.0
        elif code in (LOG, EXP):
            a = math.log(a) if code == LOG else math.exp(a)
        elif code in (SQRT, FABS, FLOOR):
            a = math.sqrt(a) if code == SQRT else abs(a) if code == FABS else np.floor(a)
        elif code in (SIN, COS, TAN):
            a = math.sin(a) if code == SIN else math.cos(a) if code == COS else math.tan(a)
        elif code in (SINH, COSH, TANH):
            a = math.sinh(a) if code == SINH else math.cosh(a) if code == COSH else math.tanh(a)
        elif code in (ASIN, ACOS, ATAN):
            a = math.asin(a) if code == ASIN else math.acos(a) if code == ACOS else math.atan(a)
        else:
            a = math.gamma(a + 1)
        memory[result] = a


class Tape:
    """Gives nodes their places in a memory: the value, and then a slope for each of the graph's variables."""

    def __init__(self, graph: Graph, n_slopes: int) -> None:
        self.graph, self.n_slopes = graph, n_slopes
        self.places: dict[int, int] = {}
        self._sloped: set[int] = set()
        self._computed: set[int] = set()
        # The first places stay 0, and serve as the slopes of all that has none.
        self._size = 1 + n_slopes

    def _place(self, node: int, has_slopes: bool) -> int:
        if node not in self.places or (has_slopes and node not in self._sloped):
            self.places[node] = self._size
            self._size += 1 + self.n_slopes * has_slopes
            self._computed.discard(node)
            self._sloped |= {node} if has_slopes else set()
        return self.places[node]

    def record(self, roots: list[int]) -> Ints:
        """The instructions that give the roots and their slopes, after those that were recorded earlier."""
        graph, terms = self.graph, []
        nodes = graph.below(roots, lambda each: each not in self._sloped)
        for node in (each for each in nodes if self.n_slopes and graph.variables[each] and each not in self._sloped):
            self._place(node, True)
            factors = [
                (graph.by_operand(node, position), operand)
                for position, operand in enumerate(graph.operands[node])
                if graph.variables[operand]
            ]
            terms += [(NEXT_TERM if index else FIRST_TERM, node, *pair) for index, pair in enumerate(factors)]
        rows = []
        for node in graph.below([*nodes, *(term[2] for term in terms)], lambda each: each not in self._computed):
            place = self._place(node, bool(self.n_slopes and graph.variables[node] and not graph.operands[node]))
            if graph.operands[node] and node not in self._computed:
                operands = [self.places[each] for each in graph.operands[node]]
                rows.append([CODES[graph.operations[node]], place, *operands, 0, 0][:5])
            self._computed.add(node)
        rows += [[code, *(self.places[each] for each in places), 0] for code, *places in terms]
        if max(self._size, len(roots) * self.n_slopes) > MAX_VALUES:
            raise ModelError("The problem is too large to differentiate. Fit fewer parameters or measurements.")
        return np.array(rows, np.int64).reshape(-1, 5)

    def index(self, nodes: Iterable[int]) -> Ints:
        """(nodes, 1 + slopes): where each one's value and slopes are."""
        pairs = [(self.places[node], self.places[node] * (node in self._sloped)) for node in nodes]
        values, slopes = np.array(pairs, np.int64).reshape(-1, 2).T
        return np.column_stack([values, slopes[:, None] + np.arange(1, 1 + self.n_slopes)])

    def memory(self) -> Floats:
        memory = np.zeros(self._size)
        for node, value in self.graph.numbers.items():
            if node in self.places:
                memory[self.places[node]] = value
        return memory
