"""One attempted Rodas5P step of a model, in every lane, as straight-line code.

With W = I / (gamma h) - J(y), stage i solves W k_i = f(t + c_i h, u_i) + sum_j C_ij k_j / h + h d_i df/dt at
u_i = y + sum_j a_ij k_j. The step ends at u_8 + k_8, and k_8 estimates its error. W is factored on diagonal
pivots in a fixed order; a poor pivot shows as a large error, and the step is tried again shorter.

With sensitivities, each lane also carries s = dy/dp for one direction p, as n further states. Their stages are the
derivative of the stages above, W dk_i = db_i + (dJ) k_i, and so use the same factors.
"""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

from phosflow.models.dynamics.batched import rodas5p
from phosflow.models.dynamics.batched.assembly import Assembly, Assignment, Formula
from phosflow.models.dynamics.batched.expressions import TIME, Graph
from phosflow.models.dynamics.batched.sparsity import eliminate

# The workspace starts with single vectors, and goes on with arrays of one vector for each state.
START, LENGTH, IS_ACCEPTED, TOLERANCE, ERROR, DENSE_ERROR, NOW, PER_LENGTH, DIAGONAL, N_SINGLES = range(10)
STATE, PROPOSED, PEAK, ABSOLUTE, DENSE = range(5)
TRIAL, CARRIED, SOLVED, DRIFT, STAGES = range(DENSE + 3, DENSE + 8)
N_ARRAYS = STAGES + 7

# A species that has fallen below this share of its peak so far is held to the error allowed at that share.
PEAK_SHARE = 1e-2
# A stiff state can end a long step exactly and still be interpolated badly, so the interpolant's last term counts.
DENSE_SHARE = 1e-3
MAX_INLINED_DEPTH = 30
ZERO: Formula = ("number", 0.0)


@dataclass(frozen=True)
class StepCode:
    ir: str
    n_slots: int
    constants: dict[int, int]
    """The node whose value a run must put in each slot."""
    slopes: dict[int, int]
    """The node whose slope in the run's direction goes in each slot."""


def _slot(index: int) -> Formula:
    return ("slot", index)


def _weighted(weights: tuple[float, ...], terms: list[Formula]) -> list[Formula]:
    return [("multiply", ("number", weight), term) for weight, term in zip(weights, terms, strict=True)]


def _larger(a: Formula, b: Formula) -> Formula:
    return ("select", ("less", a, b), b, a)


class _Writer:
    def __init__(self, graph: Graph, n_own: int, varying: Set[int] | None) -> None:
        self.graph, self.n_own, self.varying = graph, n_own, varying
        self.n_states = n_own if varying is None else 2 * n_own
        self.n_slots = N_SINGLES + N_ARRAYS * self.n_states
        self.constants: dict[int, Formula] = {}
        self.slopes: dict[int, Formula] = {}

    def seed(self, node: int) -> int:
        """The slope of a state or a constant term, as a variable whose index counts the vectors from `TRIAL` on."""
        graph = self.graph
        if graph.variables[node]:
            return graph.zero if node == graph.time else graph.variable(self.n_own + min(graph.variables[node]))
        if not self.varying or self.varying.isdisjoint(graph.below([node])):
            return graph.zero
        place = self.slopes.get(node) or self.slopes.setdefault(node, self.new_slot())
        return graph.variable(place[1] - self.at(TRIAL, 0)[1])

    def with_tangents(self, roots: list[int]) -> list[int]:
        return roots if self.varying is None else [*roots, *self.graph.tangents(roots, self.seed)]

    def new_slot(self) -> Formula:
        self.n_slots += 1
        return _slot(self.n_slots - 1)

    def at(self, array: int, state: int) -> Formula:
        return _slot(N_SINGLES + array * self.n_states + state)

    def each(self, array: int) -> Formula:
        return ("each", N_SINGLES + array * self.n_states)

    def formulas(self, roots: list[int]) -> tuple[list[Assignment], list[Formula]]:
        """Assignments for the terms that are used more than once, and then a formula for each root."""
        graph = self.graph
        nodes = graph.below(roots, graph.variables.__getitem__)
        uses = Counter([*roots, *(each for node in nodes if graph.variables[node] for each in graph.operands[node])])
        shared: list[Assignment] = []
        formulas: dict[int, Formula] = {}
        depths: Counter[int] = Counter()
        for node in nodes:
            if node in graph.numbers:
                formulas[node] = ("number", graph.numbers[node])
            elif not graph.variables[node]:
                formulas[node] = self.constants.get(node) or self.constants.setdefault(node, self.new_slot())
            elif graph.operations[node] == "variable":
                formulas[node] = _slot(NOW) if node == graph.time else self.at(TRIAL, min(graph.variables[node]))
            else:
                formulas[node] = (graph.operations[node], *(formulas[each] for each in graph.operands[node]))
                depth = 1 + max(depths[each] for each in graph.operands[node])
                is_free = graph.operations[node] == "negative" and depth == 1
                if (uses[node] > 1 and not is_free) or depth > MAX_INLINED_DEPTH:
                    shared.append((self.new_slot(), formulas[node]))
                    formulas[node] = shared[-1][0]
                else:
                    depths[node] = depth
        return shared, [formulas[root] for root in roots]

    def linear_algebra(self, rates: list[int]) -> tuple[list[Assignment], list[Assignment]]:
        """The code that factors W, and the code that evaluates a stage's right-hand side and solves for it."""
        graph = self.graph
        entries = [(row, column) for row, rate in enumerate(rates) for column in sorted(graph.variables[rate])]
        factor, slopes = self.formulas(self.with_tangents([graph.derivative(rates[i], j) for i, j in entries]))
        entries += [(self.n_own + row, column) for row, column in entries if self.varying is not None]
        jacobian = dict(zip(entries, slopes, strict=True))
        couplings: dict[int, list[Formula]] = {}
        for (row, column), slope in jacobian.items():
            if column == TIME:
                factor.append((self.at(DRIFT, row), slope))
            elif row >= self.n_own and slope != ZERO:
                factor.append((place := self.new_slot(), slope))
                couplings.setdefault(row, []).append(("multiply", place, self.at(SOLVED, column)))
        order, filled = eliminate([graph.variables[rate] - {TIME} for rate in rates])
        rank = {state: position for position, state in enumerate(order)}
        # Off the diagonal the factors are stored with their sign changed, so that every update is a sum.
        factors: dict[tuple[int, int], Formula] = {}
        for row in order:
            columns = sorted(filled[row], key=rank.__getitem__)
            left = columns[: columns.index(row)]
            for column in columns:
                terms = [jacobian[row, column]] if (row, column) in jacobian else []
                pivots = (each for each in left if rank[each] < rank[column] and (each, column) in factors)
                terms += [("multiply", factors[row, each], factors[each, column]) for each in pivots]
                value: Formula = ("add", *terms)
                if column == row:
                    value = ("divide", ("number", 1.0), ("subtract", _slot(DIAGONAL), *terms))
                elif rank[column] < rank[row]:
                    value = ("multiply", value, factors[column, column])
                factors[row, column] = self.new_slot()
                factor.append((factors[row, column], value))
        solve, sides = self.formulas(self.with_tangents(rates))
        for first in range(0, self.n_states, self.n_own):
            backward: list[Assignment] = []
            for row in order:
                columns = sorted(filled[row], key=rank.__getitem__)
                products = [("multiply", factors[row, each], self.at(SOLVED, first + each)) for each in columns]
                state, diagonal = first + row, columns.index(row)
                unknown, known = self.at(SOLVED, state), [*couplings.get(state, ()), *products[:diagonal]]
                solve.append((unknown, ("add", sides[state], self.at(CARRIED, state), *known)))
                total = ("add", unknown, *reversed(products[diagonal + 1 :]))
                backward.append((unknown, ("multiply", total, factors[row, row])))
            solve += backward[::-1]
        return factor, solve

    def shared_peaks(self) -> list[Assignment]:
        """Control a sensitivity's error by its state's size, since one that is far smaller than its state changes
        nothing.
        """
        own, other = self.each(PEAK), ("each", self.each(PEAK)[1] + self.n_own)
        return [(other, _larger(other, ("multiply", ("number", 1 / PEAK_SHARE), own)))]

    def stage(self, index: int, has_drift: bool) -> list[Assignment]:
        """Keep the last stage's solution, and form this one's trial state and carried terms."""
        each, earlier = self.each, [self.each(STAGES + stage) for stage in range(index)]
        carried: Formula = ("multiply", _slot(PER_LENGTH), ("add", *_weighted(rodas5p.RATE_WEIGHTS[index], earlier)))
        if has_drift and rodas5p.TIME_WEIGHTS[index]:
            drift = ("multiply", ("number", rodas5p.TIME_WEIGHTS[index]), _slot(LENGTH), each(DRIFT))
            carried = ("add", carried, drift) if index else drift
        elif not index:
            carried = ZERO
        if not index:
            return [(each(CARRIED), carried)]
        trial: Formula = ("add", each(STATE), *_weighted(rodas5p.STATE_WEIGHTS[index], earlier))
        if rodas5p.STATE_WEIGHTS[index] == (*rodas5p.STATE_WEIGHTS[index - 1], 1.0):
            trial = ("add", each(TRIAL), earlier[-1])
        return [(earlier[-1], each(SOLVED)), (each(TRIAL), trial), (each(CARRIED), carried)]

    def opening(self) -> list[Assignment]:
        each = self.each
        return [
            (each(STATE), ("select", _slot(IS_ACCEPTED), each(PROPOSED), each(STATE))),
            (each(TRIAL), each(STATE)),
            (each(PEAK), _larger(each(PEAK), ("fabs", each(STATE)))),
        ]

    def closing(self) -> list[Assignment]:
        each, weight = self.each, self.new_slot()
        stages = [*(each(STAGES + stage) for stage in range(7)), each(SOLVED)]
        size = _larger(("fabs", each(STATE)), ("fabs", each(PROPOSED)))
        size = _larger(size, ("multiply", ("number", PEAK_SHARE), each(PEAK)))
        error = ("multiply", each(SOLVED), weight)
        dense_error = ("multiply", each(DENSE + 2), weight, ("number", DENSE_SHARE))
        return [
            (each(PROPOSED), ("add", each(TRIAL), each(SOLVED))),
            *((each(DENSE + row), ("add", *_weighted(rodas5p.DENSE_WEIGHTS[row], stages))) for row in range(3)),
            (weight, ("divide", ("number", 1.0), ("add", each(ABSOLUTE), ("multiply", _slot(TOLERANCE), size)))),
            (_slot(ERROR), ("add", _slot(ERROR), ("multiply", error, error))),
            (_slot(DENSE_ERROR), ("add", _slot(DENSE_ERROR), ("multiply", dense_error, dense_error))),
        ]


def write_step(graph: Graph, rates: list[int], varying: Set[int] | None = None) -> StepCode:
    """With `varying`, the constants that have a slope, the step carries sensitivities."""
    writer, code = _Writer(graph, len(rates), varying), Assembly()
    n_states = writer.n_states
    has_drift = any(TIME in graph.variables[rate] for rate in rates)
    factor, solve = writer.linear_algebra(rates)
    singles: list[Assignment] = [
        (_slot(NOW), _slot(START)),
        (_slot(PER_LENGTH), ("divide", ("number", 1.0), _slot(LENGTH))),
        (_slot(DIAGONAL), ("multiply", _slot(PER_LENGTH), ("number", 1 / rodas5p.GAMMA))),
        (_slot(ERROR), ZERO),
        (_slot(DENSE_ERROR), ZERO),
    ]
    calls = code.loop(n_states, writer.opening()) + code.straight(singles + factor)
    if varying is not None:
        calls += code.loop(len(rates), writer.shared_peaks())
    solving = code.straight(solve)
    for index, fraction in enumerate(rodas5p.STAGE_TIMES):
        if has_drift:
            now = ("add", _slot(START), ("multiply", ("number", fraction), _slot(LENGTH)))
            calls += code.straight([(_slot(NOW), now)])
        calls += code.loop(n_states, writer.stage(index, has_drift)) + solving
    calls += code.loop(n_states, writer.closing())
    constants, slopes = ({place[1]: node for node, place in each.items()} for each in (writer.constants, writer.slopes))
    return StepCode(code.module(calls), writer.n_slots, constants, slopes)
