"""Writes one function in LLVM's assembly language, over vectors that suit any CPU."""

import itertools
import math
import struct
from collections.abc import Callable, Sequence

import numpy as np

Integer = int | str  # a number, or the name of an i64
ELEMENTS = {"float32": "float", "int64": "i64", "int32": "i32", "uint8": "i8", "bool": "i8"}


class Writer:
    """Each method adds instructions and returns the name of their result, of `width` floats."""

    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.declarations: set[str] = set()
        self.width = 1
        self.cost = 0  # roughly the instructions that the function will execute
        self.known: dict[object, str] = {}  # values that need not be computed again here
        self._names = itertools.count()
        self._label = "entry"  # of the basic block that is being written
        self._repeats = 1  # how often it will run

    def vector(self, element: str = "float") -> str:
        return f"<{self.width} x {element}>"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)
        self.cost += self._repeats

    def let(self, instruction: str) -> str:
        name = f"%v{next(self._names)}"
        self.do(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """As `let`, for an instruction that always gives the same result."""
        if instruction not in self.known:
            self.known[instruction] = self.let(instruction)
        return self.known[instruction]

    def loop(
        self,
        start: Integer,
        stop: Integer,
        step: int,
        body: Callable[..., Sequence[str] | None],
        carried: Sequence[str] = (),
    ) -> Sequence[str]:
        """Run `body(i, *carried)` at least once. It returns the next `carried` vectors."""
        is_fixed = isinstance(start, int) and isinstance(stop, int)
        repeats = math.ceil((int(stop) - int(start)) / step) if is_fixed else 1
        label = f"loop{next(self._names)}"
        label_before, known_before = self._label, dict(self.known)
        self.lines += [f"br label %{label}", f"{label}:"]
        self._label, first_phi = label, len(self.lines)
        counter = self.let("phi i64")
        vectors = [self.let(f"phi {self.vector()}") for _ in carried]
        self._repeats *= repeats
        results = body(counter, *vectors) or ()
        following = self.let(f"add nsw i64 {counter}, {step}")
        more = self.let(f"icmp slt i64 {following}, {stop}")
        # Only now is it known what each phi gets from the end of the body.
        incoming = zip((start, *carried), (following, *results), strict=True)
        for line, (at_first, later) in enumerate(incoming, first_phi):
            self.lines[line] += f" [{at_first}, %{label_before}], [{later}, %{self._label}]"
        self.lines += [f"br i1 {more}, label %{label}, label %{label}.end", f"{label}.end:"]
        self._label, self.known = f"{label}.end", known_before
        self._repeats //= repeats
        return results

    def unless(self, flag: str, body: Callable[[], object]) -> None:
        """Run `body()` if the i1 `flag` is false."""
        label, known_before = f"unless{next(self._names)}", dict(self.known)
        self.lines += [f"br i1 {flag}, label %{label}.end, label %{label}", f"{label}:"]
        self._label = label
        body()
        self.lines += [f"br label %{label}.end", f"{label}.end:"]
        self._label, self.known = f"{label}.end", known_before

    def offset(self, pointer: str, count: Integer, element: str = "float", scale: int = 1) -> str:
        """The address `count * scale` elements further on."""
        if count == 0 or scale == 0:
            return pointer
        if scale < 0:
            count, scale = self.pure(f"sub i64 0, {count}"), -scale
        return self.pure(f"getelementptr [{scale} x {element}], ptr {pointer}, i64 {count}")

    def load(self, pointer: str, stride: int = 1, dtype: str = "float32") -> str:
        """Lane i is the element `i * stride` on from `pointer`."""
        element = ELEMENTS[dtype]
        kind = self.vector(element)
        if stride == 0:
            value = self.splat(self.let(f"load {element}, ptr {pointer}"), element)
        elif stride == 1:
            value = self.let(f"load {kind}, ptr {pointer}, align 1")
        else:
            value = "poison"
            for i in range(self.width):
                one = self.let(f"load {element}, ptr {self.offset(pointer, i * stride, element)}")
                value = self.let(f"insertelement {kind} {value}, {element} {one}, i32 {i}")
        return self._to_float(value, element)

    def gather(self, pointer: str, offsets: str, dtype: str) -> str:
        """Each lane is the element that its lane of the i32 `offsets` is on from `pointer`."""
        element = ELEMENTS[dtype]
        kind, pointers, flags = self.vector(element), self.vector("ptr"), self.vector("i1")
        each = self.let(f"getelementptr {element}, ptr {pointer}, {self.vector('i32')} {offsets}")
        suffix = "f32" if element == "float" else element
        function = f"@llvm.masked.gather.v{self.width}{suffix}.v{self.width}p0"
        self.declarations.add(f"declare {kind} {function}({pointers}, i32, {flags}, {kind})")
        every = f"{flags} {self.constant('true', element='i1')}"
        value = self.let(
            f"call {kind} {function}({pointers} {each}, i32 1, {every}, {kind} poison)"
        )
        self.cost += self._repeats * self.width
        return self._to_float(value, element)

    def _to_float(self, value: str, element: str) -> str:
        if element == "float":
            return value
        conversion = "uitofp" if element == "i8" else "sitofp"
        return self.let(f"{conversion} {self.vector(element)} {value} to {self.vector()}")

    def store(self, value: str, pointer: str, stride: int = 1, dtype: str = "float32") -> None:
        element = ELEMENTS[dtype]
        kind = self.vector(element)
        if element != "float":
            conversion = "fptoui" if element == "i8" else "fptosi"
            value = self.let(f"{conversion} {self.vector()} {value} to {kind}")
        if stride == 1:
            return self.do(f"store {kind} {value}, ptr {pointer}, align 1")
        for i in range(self.width):
            one = self.let(f"extractelement {kind} {value}, i32 {i}")
            self.do(f"store {element} {one}, ptr {self.offset(pointer, i * stride, element)}")

    def constant(self, *values: float | str, element: str = "float") -> str:
        """One value for every lane, or one for each."""
        if element == "float":  # LLVM takes a float as the bits of the equal double
            values = tuple("0x" + struct.pack(">d", np.float32(value)).hex() for value in values)
        lanes = [f"{element} {value}" for value in values] * (self.width // len(values))
        return f"<{', '.join(lanes)}>"

    def splat(self, scalar: str, element: str = "float") -> str:
        kind = self.vector(element)
        first = self.let(f"insertelement {kind} poison, {element} {scalar}, i32 0")
        return self.let(
            f"shufflevector {kind} {first}, {kind} poison, {self.vector('i32')} zeroinitializer"
        )

    def shuffle(self, first: str, second: str, lanes: Sequence[int]) -> str:
        """The chosen lanes of two vectors joined end to end."""
        numbers = ", ".join(f"i32 {lane}" for lane in lanes)
        mask = f"<{len(lanes)} x i32> <{numbers}>"
        return self.let(f"shufflevector {self.vector()} {first}, {self.vector()} {second}, {mask}")

    def least(self, a: Integer, b: Integer) -> str:
        """Of two i64s."""
        is_less = self.let(f"icmp slt i64 {a}, {b}")
        return self.let(f"select i1 {is_less}, i64 {a}, i64 {b}")

    def binary(self, name: str, a: float | str, b: float | str) -> str:
        return self.pure(f"{name} {self.vector()} {self.operand(a)}, {self.operand(b)}")

    def select(self, flags: str, a: float | str, b: float | str) -> str:
        kind = self.vector()
        choices = f"{kind} {self.operand(a)}, {kind} {self.operand(b)}"
        return self.pure(f"select {self.vector('i1')} {flags}, {choices}")

    def intrinsic(self, name: str, *operands: float | str) -> str:
        kind, function = self.vector(), f"@llvm.{name}.v{self.width}f32"
        self.declarations.add(f"declare {kind} {function}({', '.join([kind] * len(operands))})")
        arguments = ", ".join(f"{kind} {self.operand(operand)}" for operand in operands)
        return self.pure(f"call {kind} {function}({arguments})")

    def operand(self, value: float | str) -> str:
        return value if isinstance(value, str) else self.constant(value)

    def function(self, name: str, parameters: Sequence[str], result: str, linkage: str = "") -> str:
        """The finished text of a function that returns the i32 `result`."""
        attributes = 'nounwind "min-legal-vector-width"="512"'
        head = f"define {linkage} i32 @{name}({', '.join(parameters)}) {attributes} {{"
        return "\n".join([head, *self.lines, f"ret i32 {result}", "}"])
