"""Assignments on a workspace of vectors, written as LLVM IR. Only numbers and operation names enter the text.

A formula is a tuple: `("slot", k)` reads vector k, `("each", k)` vector k + i in a loop over i, `("number", x)`
is x in every lane, and anything else is an operation of `expressions` followed by its operands.
"""

import struct
from typing import Any

Formula = tuple[Any, ...]
Assignment = tuple[Formula, Formula]

LANES = 8
VECTOR = f"<{LANES} x double>"
MASK = f"<{LANES} x i1>"
ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
PREDICATES = {"less": "olt", "at_most": "ole", "equal": "oeq"}
# LLVM's time grows faster than the length of a function, so long routines are cut up.
FUNCTION_LINES = 600


def _number(value: float) -> str:
    return f"splat (double 0x{struct.pack('>d', value).hex()})"


class Assembly:
    def __init__(self) -> None:
        self._declarations: dict[str, None] = {}
        self._functions: list[str] = []
        self._lines: list[str] = []

    def _emit(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def _address(self, place: Formula) -> str:
        return self._emit(f"getelementptr inbounds {VECTOR}, ptr %{place[0]}, i64 {int(place[1])}")

    def _mask(self, formula: Formula) -> str:
        if formula[0] in PREDICATES:
            a, b = map(self._value, formula[1:])
            return self._emit(f"fcmp {PREDICATES[formula[0]]} {VECTOR} {a}, {b}")
        return self._emit(f"fcmp une {VECTOR} {self._value(formula)}, zeroinitializer")

    def _value(self, formula: Formula) -> str:
        operation, *operands = formula
        if operation == "number":
            return _number(operands[0])
        if operation in ("slot", "each"):
            return self._emit(f"load {VECTOR}, ptr {self._address(formula)}, align 64")
        if operation in ARITHMETIC:
            total = self._value(operands[0])
            for operand in operands[1:]:
                total = self._emit(f"{ARITHMETIC[operation]} contract nsz {VECTOR} {total}, {self._value(operand)}")
            return total
        if operation == "negative":
            return self._emit(f"fneg contract nsz {VECTOR} {self._value(operands[0])}")
        if operation in PREDICATES:
            return self._value(("select", formula, ("number", 1.0), ("number", 0.0)))
        if operation == "select":
            mask, a, b = self._mask(operands[0]), *map(self._value, operands[1:])
            return self._emit(f"select {MASK} {mask}, {VECTOR} {a}, {VECTOR} {b}")
        function = f"{VECTOR} @llvm.{operation}.v{LANES}f64"
        self._declarations[f"declare {function}({', '.join([VECTOR] * len(operands))})"] = None
        return self._emit(f"call {function}({', '.join(f'{VECTOR} {self._value(each)}' for each in operands)})")

    def _assign(self, place: Formula, formula: Formula) -> None:
        value = self._value(formula)
        self._lines.append(f"store {VECTOR} {value}, ptr {self._address(place)}, align 64")

    def _close(self, head: str = "", tail: str = "") -> str:
        name = f"@part{len(self._functions)}"
        body = "\n".join(self._lines)
        self._functions.append(f"define internal void {name}(ptr %slot) nounwind {{\n{head}{body}\n{tail}ret void\n}}")
        self._lines = []
        return name

    def straight(self, assignments: list[Assignment]) -> list[str]:
        """Functions that make the assignments in order."""
        names = []
        for place, formula in assignments:
            self._assign(place, formula)
            if len(self._lines) > FUNCTION_LINES:
                names.append(self._close())
        return [*names, self._close()] if self._lines else names

    def loop(self, count: int, assignments: list[Assignment]) -> list[str]:
        """A function that makes the assignments for i = 0 .. count - 1."""
        for place, formula in assignments:
            self._assign(place, formula)
        head = (
            "start:\nbr label %body\nbody:\n%i = phi i64 [0, %start], [%next, %body]\n"
            f"%each = getelementptr inbounds {VECTOR}, ptr %slot, i64 %i\n"
        )
        tail = (
            f"%next = add i64 %i, 1\n%more = icmp slt i64 %next, {count}\nbr i1 %more, label %body, label %end\nend:\n"
        )
        return [self._close(head, tail)]

    def module(self, calls: list[str]) -> str:
        """The IR of `void step(workspace)`, which calls these functions in turn."""
        body = "".join(f"call void {name}(ptr %slot)\n" for name in calls)
        entry = f"define void @step(ptr %slot) nounwind {{\n{body}ret void\n}}"
        return "\n".join([*self._declarations, *self._functions, entry])
