"""Lead libRoadRunner through a model's stimuli.

CVODE steps past the time that it is asked for and interpolates back, and libRoadRunner cannot forbid that. So each
stop is approached in ever shorter legs, whose steps are too short to reach it, and is then crossed in one tiny leg.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import libsbml
import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.equations import Running, Structure
from phosflow.models.dynamics.batched.expressions import TIME, Graph, NotBatchableError
from phosflow.models.dynamics.batched.mathml import translate
from phosflow.models.dynamics.batched.stimuli import Stimuli, stimuli_of
from phosflow.models.dynamics.runs import formula_of
from phosflow.models.dynamics.source import terms_of

# Shares of the duration: how long `time == 10` holds, and half the leg that crosses a stop.
MOMENT, CROSSING = 1e-9, 1e-11
STEPS_IN_LEG = 8


@dataclass(frozen=True)
class Timetable:
    stimuli: Stimuli
    sources: dict[int, str]
    """The id that each constant is read from. That of a clock is its value at time 0."""
    clock_rates: dict[int, int]
    is_changing: bool
    """Whether an event can move the stops."""

    def constants(self, values: dict[int, float], time: float) -> dict[int, float]:
        """From the present `values` of the `sources`."""
        rates = self.stimuli.graph.evaluate(list(self.clock_rates.values()), values)
        return values | {node: values[node] - rate * time for node, rate in zip(self.clock_rates, rates, strict=True)}


def timetable_of(document: Any, duration: float) -> Timetable | None:
    """None if nothing depends on time. A trigger such as `time == 10` is rewritten in `document` to last a moment."""
    if document.getModel().getNumEvents() and document.getModel().getNumFunctionDefinitions():
        expansion = libsbml.ConversionProperties()
        expansion.addOption("expandFunctionDefinitions", True)
        document.convert(expansion)
    model, graph = document.getModel(), Graph()
    running = Running(graph, Structure(model))
    triggers = [each.getTrigger() for each in model.getListOfEvents() if each.isSetTrigger()]
    triggers = [each for each in triggers if each.isSetMath()]
    try:
        clocks = running.clocks()
        for trigger in triggers:
            trigger.setMath(_lasting(trigger.getMath(), running, clocks, duration))
        formulas = [*map(running.rate, running.structure.states), *(translate(t.getMath(), running) for t in triggers)]
    except (NotBatchableError, RecursionError):
        return Timetable(Stimuli(graph, (), (), is_blind=True), {}, {}, is_changing=False)
    stimuli = stimuli_of(graph, graph.substituted(formulas, clocks))
    if not stimuli.marks and not stimuli.is_blind:
        return None
    starts = {graph.constant((name,)): name for name in running.structure.states}
    rates = {node: running.rate(name) for node, name in starts.items() if node in stimuli.constants}
    needed = graph.below([*stimuli.constants, *rates.values()])
    sources = {node: starts.get(node, graph.keys[node]) for node in needed if node in graph.keys}
    assigned = {each.getVariable() for event in model.getListOfEvents() for each in event.getListOfEventAssignments()}
    return Timetable(stimuli, sources, rates, is_changing=not assigned.isdisjoint(sources.values()))


def _lasting(term: Any, running: Running, clocks: dict[int, int], duration: float) -> Any:
    """A copy of a trigger in which each equality of times holds for a short while, and not just for an instant."""
    graph, rule = running.graph, running.structure.formulas.get(term.getName()) if term.isName() else None
    if term.getType() == libsbml.AST_NAME and rule is not None:
        inner = _lasting(rule, running, clocks, duration)
        return inner if any(each.isRelational() for each in terms_of(inner)) else term.deepCopy()
    if term.getType() == libsbml.AST_RELATIONAL_EQ and term.getNumChildren() == 2:
        difference = formula_of((libsbml.AST_MINUS, term.getChild(0), term.getChild(1)))
        (gap,) = graph.substituted([translate(difference, running)], clocks)
        moving = {each for each in graph.variables[gap] if graph.derivative(gap, each) != graph.zero}
        if moving == {TIME}:
            slope = abs(graph.numbers.get(graph.derivative(gap, TIME), 1.0))
            size = (libsbml.AST_FUNCTION_ABS, difference)
            return formula_of((libsbml.AST_RELATIONAL_LEQ, size, float(MOMENT * duration * slope)))
        if moving and graph.zero not in (translate(term.getChild(side), running) for side in (0, 1)):
            raise ModelError(
                f"The trigger `{libsbml.formulaToL3String(term):.200}` is true for only an instant, so no solver "
                "would notice it. Write it with >= or <=."
            )
    copy = term.deepCopy()
    for index in range(term.getNumChildren()):
        copy.replaceChild(index, _lasting(term.getChild(index), running, clocks, duration), True)
    return copy


def legs(stops: Floats, start: float, duration: float) -> Iterator[tuple[float, float, bool]]:
    """From `start` on: the end of each leg, its longest step, and whether it crosses a stop."""
    margin, now = CROSSING * duration, start
    for stop in stops[np.searchsorted(stops, start, "right") :].tolist():
        if stop + margin / 2 < now:
            continue
        while stop - now > 2 * margin:
            length = min((stop - now) * (1 - 1 / STEPS_IN_LEG), stop - now - margin)
            now += length
            yield now, length / STEPS_IN_LEG, False
        now = duration if stop + 2 * margin > duration else stop + margin
        yield now, margin, True
        if now == duration:
            return
    yield duration, (duration - now) / STEPS_IN_LEG, False
