"""Explicit vector code for numba, written as Python that emits LLVM IR.

A function under `@vectorised` runs once, at compile time. Its Python loops unroll, and its operators emit
instructions on vectors of a fixed logical width, which LLVM splits to fit any CPU. No operator sets a
fast-math flag, so the results are the same bits everywhere.
"""

import inspect
import operator
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rayising.arrays import Words
from rayising.kernels.base.jit import cpu_has, helper

BIT, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
vector = ir.VectorType


def _element(kind: Any) -> Any:
    return getattr(kind, "element", kind)


def _operator(on_integers: str, on_floats: str = "") -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        emit = getattr(self.code.builder, on_floats if self.is_float else on_integers)
        return Value(self.code, emit(self.ir, self.like(other).ir))

    return apply


class Value:
    """A scalar or a vector in registers. `>>` is a logical shift; comparisons are signed."""

    def __init__(self, code: "Code", value: Any) -> None:
        self.code, self.ir, self.kind = code, value, value.type
        self.is_float = _element(self.kind) in (F32, F64)

    __add__, __sub__, __mul__ = _operator("add", "fadd"), _operator("sub", "fsub"), _operator("mul", "fmul")
    __truediv__ = _operator("sdiv", "fdiv")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")

    def __invert__(self) -> "Value":
        return self ^ -1

    def __lt__(self, other: Any) -> "Value":
        compare = self.code.builder.fcmp_ordered if self.is_float else self.code.builder.icmp_signed
        return Value(self.code, compare("<", self.ir, self.like(other).ir))

    def like(self, other: Any) -> "Value":
        """A number or a scalar, spread to this value's type."""
        if not isinstance(other, Value):
            return self.code.constant(self.kind, other)
        return other if other.kind == self.kind else other.spread(self.kind.count)

    def spread(self, lanes: int) -> "Value":
        return self.view(vector(self.kind, 1)).shuffle([0] * lanes)

    def shuffle(self, lanes: Iterable[int], second: "Value | None" = None) -> "Value":
        order = list(lanes)
        mask = ir.Constant(vector(I32, len(order)), order)
        return Value(self.code, self.code.builder.shuffle_vector(self.ir, (second or self).ir, mask))

    def view(self, kind: Any) -> "Value":
        return Value(self.code, self.code.builder.bitcast(self.ir, kind))

    def convert(self, how: str, element: Any) -> "Value":
        """Convert each lane by the named LLVM cast, such as "zext" or "sitofp"."""
        kind = vector(element, self.kind.count) if isinstance(self.kind, vector) else element
        return Value(self.code, getattr(self.code.builder, how)(self.ir, kind))

    def select(self, if_set: "Value", otherwise: Any) -> "Value":
        return Value(self.code, self.code.builder.select(self.ir, if_set.ir, if_set.like(otherwise).ir))

    def rotate(self, bits: int) -> "Value":
        width: int = _element(self.kind).width
        return (self << bits) | (self >> (width - bits))

    def call(self, name: str, *others: "Value", returns: Any = None) -> "Value":
        """Call an LLVM intrinsic with this value first; "{}" in its name stands for the type suffix."""
        element = _element(self.kind)
        suffix = {F32: "f32", F64: "f64"}.get(element, str(element))
        name = name.format(f"v{self.kind.count}{suffix}" if isinstance(self.kind, vector) else suffix)
        arguments = [self.ir, *(other.ir for other in others)]
        signature = ir.FunctionType(returns or self.kind, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.code.builder.module, signature, f"llvm.{name}")
        return Value(self.code, self.code.builder.call(function, arguments))

    def popcount(self) -> "Value":
        return self.call("ctpop.{}")

    def reduce(self, how: str) -> "Value":
        """Combine the lanes of an integer vector by "add", "or" or "smax"."""
        return self.call(f"vector.reduce.{how}.{{}}", returns=self.kind.element)

    def halved(self, lanes: int, combine: Callable[["Value", "Value"], "Value"] = operator.add) -> "Value":
        """Combine the two halves until `lanes` are left. Floats meet in the same order on every CPU."""
        if (half := self.kind.count // 2) < lanes:
            return self
        return combine(self.shuffle(range(half)), self.shuffle(range(half, 2 * half))).halved(lanes, combine)

    def lookup(self, index: "Value") -> "Value":
        """self[index], lane by lane, for float32: one permute where the vector fills an x86 register."""
        if self.kind.count == 16 and cpu_has("avx512f"):
            return self.call("x86.avx512.permvar.sf.512", index)
        if self.kind.count == 8 and cpu_has("avx2"):
            return self.call("x86.avx2.permps", index)
        builder = self.code.builder
        found = ir.Constant(vector(self.kind.element, index.kind.count), ir.Undefined)
        for lane in map(I32, range(index.kind.count)):
            entry = builder.extract_element(self.ir, builder.extract_element(index.ir, lane))
            found = builder.insert_element(found, entry, lane)
        return Value(self.code, found)


class Memory:
    """An array's data. Offsets count elements of the type given, or of its lanes; nothing is checked."""

    def __init__(self, code: "Code", pointer: Any, strides: list[Value]) -> None:
        self.code, self.pointer, self.strides = code, pointer, strides

    def _address(self, kind: Any, offset: Value | int) -> Any:
        builder = self.code.builder
        start = builder.bitcast(self.pointer, _element(kind).as_pointer())
        index = offset.ir if isinstance(offset, Value) else I64(offset)
        return builder.bitcast(builder.gep(start, [index]), kind.as_pointer())

    def row(self, index: Value | int) -> "Memory":
        return Memory(self.code, self._address(I8, self.strides[0] * index), self.strides[1:])

    def load(self, kind: Any, offset: Value | int = 0) -> Value:
        return Value(self.code, self.code.builder.load(self._address(kind, offset), align=1))

    def store(self, value: Value, offset: Value | int = 0) -> None:
        self.code.builder.store(value.ir, self._address(value.kind, offset), align=1)

    def prefetch(self, kind: Any, offset: Value) -> None:
        builder, pointer = self.code.builder, I8.as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [pointer, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(self._address(kind, offset), pointer), I32(0), I32(3), I32(1)])

    def add(self, value: Value, offset: Value | int = 0) -> None:
        self.store(self.load(value.kind, offset) + value, offset)


class Variable:
    """A value that changes across loop iterations. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self._code = initial.code
        self._slot = cgutils.alloca_once(self._code.builder, initial.kind)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._code, self._code.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        self._code.builder.store(value.ir, self._slot)


class Code:
    """Constants and control flow for the function being emitted."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def constant(self, kind: Any, number: Any) -> Value:
        if _element(kind) == F32:
            (number,) = struct.unpack("f", struct.pack("f", number))
        return Value(self, ir.Constant(kind, number))

    def zero(self, kind: Any) -> Variable:
        return Variable(self.constant(kind, 0))

    def scratch(self, kind: Any, count: int) -> Memory:
        """Unset room on the stack for `count` values."""
        return Memory(self, cgutils.alloca_once(self.builder, kind, size=count), [])

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        ends = [end.ir if isinstance(end, Value) else I64(end) for end in (start, stop, step)]
        with cgutils.for_range_slice(self.builder, *ends) as (index, _):
            yield Value(self, index)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.builder.if_then(condition.ir):
            yield

    @contextmanager
    def while_(self, condition: Callable[[], Value]) -> Iterator[None]:
        test, body, end = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().ir, body, end)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(end)


def vectorised(emit: Callable[..., Value | None]) -> Callable[..., Any]:
    """Make `emit(code, *arguments)` callable from kernels.

    Arrays arrive as `Memory`, integers as 64-bit `Value`s. It may return one 64-bit integer.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = Code(builder)
        wrapped: list[Memory | Value] = []
        for kind, argument in zip(signature.args, arguments, strict=True):
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, argument)
                strides = [Value(code, stride) for stride in cgutils.unpack_tuple(builder, array.strides)]
                wrapped.append(Memory(code, array.data, strides))
            else:
                wrapped.append(Value(code, argument))
        result = emit(code, *wrapped)
        return I64(0) if result is None else result.ir

    def typer(_: Any, *kinds: Any) -> Any:
        return types.int64(*(types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds)), generate

    typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
    typer.__name__ = emit.__name__
    return intrinsic(typer)  # type: ignore[no-any-return]


@vectorised
def popcount(code: Code, word: Value) -> Value:
    """The number of set bits in a 64-bit word."""
    return word.popcount()


@helper
def aligned(size: int) -> Words:
    """Unset words that start on a cache line."""
    space = np.empty(size + 8, np.uint64)
    start = (-np.int64(space.ctypes.data) >> 3) & 7
    return space[start : start + size]
