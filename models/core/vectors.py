"""Sums over short rows, eight numbers at a time.

Numba vectorises a loop for long rows, and on rows of a hundred numbers spends most of the time entering and leaving
it. These kernels name the vectors, which LLVM maps to whatever the processor has. They check no bounds: every matrix
must come from `zeros` or `padded`, and a length is rounded up to whole vectors.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel

WIDTH = 8
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
# A kernel that allocates nothing need not count references to its arrays, which would cost more than its sums.
light = kernel(_nrt=False, forceinline=True)


def zeros(*shape: int) -> Floats:
    """With the last axis lengthened to whole vectors, and each row on a boundary of the cache's lines."""
    shape = (*shape[:-1], shape[-1] + -shape[-1] % WIDTH)
    memory = np.zeros(int(np.prod(shape)) + WIDTH)
    start = -memory.ctypes.data // 8 % WIDTH
    return memory[start : start - WIDTH].reshape(shape)


def padded(variables: Floats) -> Floats:
    """A copy with zeros added to each row, which change no inner product."""
    longer = zeros(*variables.shape)
    longer[..., : variables.shape[-1]] = variables
    return longer


class _Vector(types.Type):
    pass


_VECTOR = _Vector("vector of doubles")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    cell = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(cell, _DOUBLES.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any, *fastmath: str) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments, fastmath=fastmath)


def _define_load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    return _VECTOR(matrix, types.intp, types.intp), lambda *call: call[1].load(_address(*call), align=8)


def _define_store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(matrix, types.intp, types.intp, vector), generate


def _define_repeat(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_DOUBLES(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _VECTOR(types.float64), generate


def _define_multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Any:
    return _VECTOR(first, second, addend), lambda *call: _call(call[1], "fmuladd", _DOUBLES, call[3])


def _define_total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.DoubleType(), [ir.DoubleType()(-0.0), *arguments], "reassoc")

    return types.float64(vector), generate


_load: Any = intrinsic(_define_load)
_store: Any = intrinsic(_define_store)
_repeat: Any = intrinsic(_define_repeat)
_multiply_add: Any = intrinsic(_define_multiply_add)
_total: Any = intrinsic(_define_total)


@light
def dot(first: Floats, i: int, second: Floats, j: int, length: int) -> float:
    """Of the rows first[i] and second[j]."""
    total = _repeat(0.0)
    for k in range(0, length, WIDTH):
        total = _multiply_add(_load(first, i, k), _load(second, j, k), total)
    return _total(total)  # type: ignore[no-any-return]


@light
def assign(target: Floats, i: int, factor: float, source: Floats, j: int, length: int) -> None:
    """target[i] = factor * source[j]"""
    for k in range(0, length, WIDTH):
        _store(target, i, k, _multiply_add(_repeat(factor), _load(source, j, k), _repeat(-0.0)))


@light
def clear(target: Floats, i: int, length: int) -> None:
    for k in range(0, length, WIDTH):
        _store(target, i, k, _repeat(0.0))


@light
def add(target: Floats, i: int, factor: float, source: Floats, j: int, length: int) -> None:
    """target[i] += factor * source[j]"""
    for k in range(0, length, WIDTH):
        _store(target, i, k, _multiply_add(_repeat(factor), _load(source, j, k), _load(target, i, k)))


@light
def add_squares(target: Floats, i: int, factor: float, source: Floats, j: int, length: int) -> None:
    """target[i] += factor * source[j]^2"""
    for k in range(0, length, WIDTH):
        values = _load(source, j, k)
        scaled = _multiply_add(_repeat(factor), values, _repeat(-0.0))
        _store(target, i, k, _multiply_add(scaled, values, _load(target, i, k)))


@light
def _add_four(target: Floats, i: int, factors: Any, source: Floats, rows: Any, length: int) -> None:
    w0, w1, w2, w3 = _repeat(factors[0]), _repeat(factors[1]), _repeat(factors[2]), _repeat(factors[3])
    for k in range(0, length, WIDTH):
        total = _multiply_add(w0, _load(source, rows[0], k), _load(target, i, k))
        total = _multiply_add(w1, _load(source, rows[1], k), total)
        total = _multiply_add(w2, _load(source, rows[2], k), total)
        _store(target, i, k, _multiply_add(w3, _load(source, rows[3], k), total))


@light
def add_rows(
    target: Floats, i: int, factors: Floats, j: int, source: Floats, rows: Ints, count: int, length: int
) -> None:
    """target[i] += factors[j, :count] @ source[rows[:count]]"""
    for m in range(0, count - 3, 4):
        own = (factors[j, m], factors[j, m + 1], factors[j, m + 2], factors[j, m + 3])
        _add_four(target, i, own, source, (rows[m], rows[m + 1], rows[m + 2], rows[m + 3]), length)
    for m in range(count - count % 4, count):
        add(target, i, factors[j, m], source, rows[m], length)


@light
def weigh_and_add(
    sums: Floats, i: int, probe: int, factors: Floats, j: int, source: Floats, rows: Ints, start: int, stop: int
) -> None:
    """For x = source[rows[start:stop]]: factors[j, start:stop] = x @ sums[probe], and sums[i] += those @ x."""
    length = source.shape[1]
    for m in range(start, stop - 3, 4):
        four = (rows[m], rows[m + 1], rows[m + 2], rows[m + 3])
        s0 = s1 = s2 = s3 = _repeat(0.0)
        for k in range(0, length, WIDTH):
            values = _load(sums, probe, k)
            s0 = _multiply_add(values, _load(source, four[0], k), s0)
            s1 = _multiply_add(values, _load(source, four[1], k), s1)
            s2 = _multiply_add(values, _load(source, four[2], k), s2)
            s3 = _multiply_add(values, _load(source, four[3], k), s3)
        own = (_total(s0), _total(s1), _total(s2), _total(s3))
        factors[j, m], factors[j, m + 1], factors[j, m + 2], factors[j, m + 3] = own
        _add_four(sums, i, own, source, four, length)
    for m in range(stop - (stop - start) % 4, stop):
        factors[j, m] = dot(sums, probe, source, rows[m], length)
        add(sums, i, factors[j, m], source, rows[m], length)
