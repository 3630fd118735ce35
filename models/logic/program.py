"""The logic models of a problem as the integer points of a linear program, solved by HiGHS.

Variables: y (edge is held) and g (node is an AND), shared by the experiments; and in each experiment x (node is
on), t (edge is what turned its node on), b (edge is what keeps an AND off) and z (feature is on).

A loop could hold itself on. The usual remedy, a depth for each node under a big M, leaves a weak relaxation.
Here the cuts x_v <= sum of t into U, for sets U that hold v and no target, are added as they are found broken.
The relaxation is then nearly always integral, and is solved again from its last basis when the costs change.
"""

import time
from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import maximum_flow

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.logic.graph import mask, reachable
from phosflow.models.logic.network import INTEGRATOR, SINK
from phosflow.models.logic.simulation import Model, Problem

Term = tuple[Ints, Ints, ArrayLike]
FLOW_UNIT = 10**6
SLACK = 1e-4


@dataclass(frozen=True)
class Solution:
    """The `models` met, of which the last is the optimum if `is_optimal`, and a lower bound on the objective."""

    models: list[Model]
    bound: float
    is_optimal: bool


class Program:
    """Built once; `minimise` may then be called with any costs, and keeps the cuts that it finds."""

    def __init__(self, problem: Problem) -> None:
        self.problem, network = problem, problem.network
        self.highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("parallel", "off")
        self.highs.setOptionValue("mip_rel_gap", 0.0)
        self.highs.setOptionValue("mip_abs_gap", 1e-8)
        source, head = network.source, network.target
        inputs = np.diff(network.first_input)
        is_sink, has_forced = network.role == SINK, network.sum_inputs(network.is_forced) > 0

        # In a lone experiment a node with no forced input needs one input to be on, and none to be off.
        is_plain = ~is_sink & ~has_forced & (len(problem.gain) == 1)
        self.may_and = ~is_sink & ~is_plain & (inputs > 1)
        is_reachable = np.array([reachable(source, head, start) for start in problem.is_target])
        self.y = self._columns(network.is_forced, np.ones(len(head)), is_integer=True)
        self.g = self._columns(0, self.may_and, is_integer=True)
        self.x = self._columns(problem.is_target, is_reachable, is_integer=True)
        self.z = self._columns(0, np.ones(problem.gain.shape))
        self.t = np.tile(self.y, (len(problem.gain), 1))
        self.t[:, ~is_plain[head]] = self._columns(0, is_reachable[:, source[~is_plain[head]]])

        self.is_counted = ~is_sink[head] & ~network.is_forced
        self.size_row = self.highs.getNumRow()
        self._rows(0, np.inf, (np.zeros_like(self.y), self.y, self.is_counted))
        self._add_gates(is_sink & (inputs > 0), has_forced)
        for experiment in range(len(problem.gain)):
            self._add_states(experiment, is_plain)

    def _add_gates(self, is_sink: Bools, has_forced: Bools) -> None:
        """What each kind of node may hold."""
        network, y, g = self.problem.network, self.y, self.g
        head, nodes = network.target, np.arange(len(g))
        is_integrator = network.role == INTEGRATOR
        self._rows(~has_forced, 1, (head, y, ~network.is_forced), where=is_sink)
        self._rows(0, np.inf, (head, y, 1), (nodes, g, -2), where=self.may_and)
        others = np.diff(network.first_input) - 1
        self._rows(-np.inf, 1, (head, y, ~network.is_forced), (nodes, g, -others), where=is_integrator)
        edges = np.arange(len(y))
        self._rows(0, np.inf, (edges, y, 1), (edges, g[head], -1), where=(is_integrator & self.may_and)[head])

    def _add_states(self, experiment: int, is_plain: Bools) -> None:
        """Tie one experiment's states to the gates, and its features to the states."""
        problem, y, g = self.problem, self.y, self.g
        x, t, z = self.x[experiment], self.t[experiment], self.z[experiment]
        source, head = problem.network.source, problem.network.target
        nodes, edges, is_free = np.arange(len(x)), np.arange(len(y)), ~problem.is_target[experiment]
        held, origin, on, gate = ((edges, column) for column in (y, x[source], x[head], g[head]))

        self._rows(0, 0, (nodes, x, -1), (head, t, 1), where=is_free)
        self._rows(0, np.inf, (*origin, 1), (edges, t, -1), where=is_free[head])
        is_open = (is_free & ~is_plain)[head]
        self._rows(0, np.inf, (*held, 1), (edges, t, -1), where=is_open)
        self._rows(-np.inf, 1, (*held, 1), (*origin, 1), (*on, -1), (*gate, -1), where=is_open)

        is_gated = (is_free & self.may_and)[head]
        b = np.zeros_like(y)
        b[is_gated] = self._columns(0, np.ones(is_gated.sum()))
        self._rows(-np.inf, 2, (*held, 1), (*origin, -1), (*on, 1), (*gate, 1), where=is_gated)
        self._rows(0, np.inf, (*held, 1), (edges, b, -1), (edges, t, -1), where=is_gated)
        self._rows(-np.inf, 1, (*origin, 1), (edges, b, 1), where=is_gated)
        self._rows(0, np.inf, (nodes, x, 1), (head, b, 1), (nodes, g, -1), where=is_free & self.may_and)

        features, members = np.arange(len(z)), np.arange(len(problem.feature_nodes))
        owner = np.repeat(features, np.diff(problem.first_node))
        self._rows(0, np.inf, (owner, x[problem.feature_nodes], 1), (features, z, -1))
        self._rows(0, np.inf, (members, z[owner], 1), (members, x[problem.feature_nodes], -1))

    def hold(self, is_on: Bools, is_held: Bools, most_edges: float) -> None:
        """Fix the features where `is_held` (experiments, features), free the rest, and limit the counted edges."""
        lower, upper = (bound.ravel().astype(np.float64) for bound in (is_on & is_held, is_on | ~is_held))
        self.highs.changeColsBounds(self.z.size, self.z.ravel().astype(np.int32), lower, upper)
        self.highs.changeRowBounds(self.size_row, 0, most_edges)

    def minimise(self, gain: Floats, edge_cost: Floats, deadline: float) -> Solution:
        """Minimise the `gain` of the features that are on plus the cost of the edges held, until `deadline`."""
        columns = np.concatenate([self.z.ravel(), self.y]).astype(np.int32)
        self.highs.changeColsCost(len(columns), columns, np.concatenate([gain.ravel(), edge_cost]))
        models: list[Model] = []
        bound, is_relaxed = float(np.minimum(gain, 0).sum()), True
        while (left := deadline - time.monotonic()) > 0:
            is_solved, values = self._run(is_relaxed, left)
            info = self.highs.getInfo()
            if is_solved or not is_relaxed:
                bound = max(bound, info.objective_function_value if is_relaxed else info.mip_dual_bound)
            if values is None:
                break
            if is_relaxed and self._cut_off_weak_flows(values, deadline):
                continue
            choices = values[np.concatenate([self.y, self.g, self.x.ravel()])]
            if is_relaxed and np.abs(choices - choices.round()).max() > 1e-6:
                is_relaxed = False
                continue
            models.append(Model(values[self.y] > 0.5, values[self.g] > 0.5))
            if not self._cut_off_false_states(models[-1], values[self.x] > 0.5):
                return Solution(models, bound, is_solved)
            is_relaxed = True
        return Solution(models, bound, False)

    def _run(self, is_relaxed: bool, seconds: float) -> tuple[bool, Floats | None]:
        """Whether HiGHS finished, and the values of the variables if it has a feasible point."""
        self.highs.setOptionValue("solve_relaxation", is_relaxed)
        # The simplex solver measures its limit from the first run of the instance; branch and bound does not.
        self.highs.setOptionValue("time_limit", seconds + (self.highs.getRunTime() if is_relaxed else 0))
        self.highs.run()
        status = self.highs.getModelStatus()
        is_solved = status == highspy.HighsModelStatus.kOptimal
        if not is_solved and status != highspy.HighsModelStatus.kTimeLimit:
            reason = self.highs.modelStatusToString(status)
            raise ModelError(f"HiGHS could not solve this network ({reason}). Use the sampler.")
        has_point = is_solved or (not is_relaxed and self.highs.getInfo().primal_solution_status == 2)
        return is_solved, np.array(self.highs.getSolution().col_value) if has_point else None

    def _cut_off_weak_flows(self, values: Floats, deadline: float) -> bool:
        """Add a cut for each node that is more on than the flow that t can bring it from the targets."""
        network = self.problem.network
        source, head, root = network.source, network.target, len(network.nodes)
        cuts = []
        for x, t, is_target in zip(self.x, self.t, self.problem.is_target, strict=True):
            capacity = np.where(is_target[head], 0, np.ceil(values[t] * FLOW_UNIT - 0.01)).astype(np.int32)
            is_used, is_full, starts = capacity > 0, capacity >= FLOW_UNIT, np.flatnonzero(is_target)
            is_sure = reachable(source[is_full], head[is_full], is_target)
            ends = (np.r_[source[is_used], np.full(len(starts), root)], np.r_[head[is_used], starts])
            capacities = np.r_[capacity[is_used], np.full(len(starts), FLOW_UNIT)].astype(np.int32)
            graph = csr_array((capacities, ends), shape=(root + 1, root + 1))
            # A node with one input in use gets all of that input's flow, once the input has a route at all.
            is_cut_off = ~reachable(source[is_used], head[is_used], is_target)
            is_doubtful = (network.sum_inputs(is_used) > 1) | (is_cut_off & ~network.is_site)
            for node in np.flatnonzero(is_doubtful & ~is_sure & (values[x] > SLACK)).tolist():
                if time.monotonic() > deadline:
                    return True
                flow = maximum_flow(graph, root, node)
                if flow.flow_value < (values[x[node]] - SLACK) * FLOW_UNIT:
                    tails, heads = ((graph - flow.flow) > 0).nonzero()
                    inside = reachable(heads, tails, mask(root + 1, [node]))
                    cuts.append((x[node], t[inside[head] & ~inside[source]]))
        for on, entering in cuts:
            self._at_most(on, entering, np.ones(len(entering)), 0)
        return bool(cuts)

    def _cut_off_false_states(self, model: Model, is_claimed: Bools) -> bool:
        """Forbid the nodes that are claimed to be on, but that simulation leaves off.

        The first of them to come on needs an input from outside the set, and cannot be an AND that still holds
        an input from inside it.
        """
        source, head = self.problem.network.source, self.problem.network.target
        is_false = is_claimed & ~self.problem.states(model)
        for x, t, inside in zip(self.x, self.t, is_false, strict=True):
            waiting = np.flatnonzero(model.edges & model.is_and[head] & inside[head] & inside[source])
            gates, first = np.unique(head[waiting], return_index=True)
            entering = t[inside[head] & ~inside[source] & ~mask(len(x), gates)[head]]
            columns = np.concatenate([entering, self.g[gates], self.y[waiting[first]]])
            signs = np.repeat([1.0, -1.0], [len(entering), 2 * len(gates)])
            for node in np.flatnonzero(inside):
                self._at_most(x[node], columns, signs, 2 * len(gates))
        return bool(is_false.any())

    def _at_most(self, column: int, others: Ints, factors: Floats, constant: float) -> None:
        """Add the row: column <= factors . others + constant."""
        columns = np.r_[column, others].astype(np.int32)
        self.highs.addRow(-np.inf, constant, len(columns), columns, np.r_[1.0, -factors])

    def _columns(self, lower: ArrayLike, upper: Floats | Bools, is_integer: bool = False) -> Ints:
        """Add a variable for each entry of `upper`, and return their numbers in its shape."""
        numbers = self.highs.getNumCol() + np.arange(upper.size)
        bounds = (np.broadcast_to(bound, upper.shape).astype(float).ravel() for bound in (lower, upper))
        self.highs.addVars(upper.size, *bounds)
        if is_integer:
            self.highs.changeColsIntegrality(upper.size, numbers.astype(np.int32), np.ones(upper.size, np.uint8))
        return numbers.reshape(upper.shape)

    def _rows(self, lower: ArrayLike, upper: float, *terms: Term, where: Bools | None = None) -> None:
        """Add lower <= sum of terms <= upper for the rows in `where`. A term is (rows, columns, factors)."""
        rows, columns = (np.concatenate([term[part] for term in terms]) for part in (0, 1))
        factors = np.concatenate([np.broadcast_to(term[2], len(term[0])) for term in terms]).astype(float)
        where = np.ones(rows.max(initial=-1) + 1, dtype=bool) if where is None else where
        is_kept = where[rows] & (factors != 0)
        places = (np.cumsum(where)[rows[is_kept]] - 1, columns[is_kept])
        count = int(where.sum())
        matrix = coo_array((factors[is_kept], places), shape=(count, self.highs.getNumCol())).tocsr()
        least, most = (np.broadcast_to(bound, len(where))[where].astype(float) for bound in (lower, upper))
        self.highs.addRows(count, least, most, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
