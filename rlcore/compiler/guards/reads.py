"""What each line of a function reads, as its bytecode shows."""

import dis
import functools
import operator
from collections import defaultdict
from dataclasses import dataclass, field
from types import CodeType
from typing import Literal

from rlcore.compiler.guards import opcodes

Scope = Literal["local", "global"] | None

# Other special attributes, such as `__globals__`, lead round the guards.
_HARMLESS_SPECIALS = {
    *dir(operator),
    *("__init__", "__post_init__", "__new__", "__class__", "__qualname__", "__dict__"),
    *("__getattr__", "__setattr__", "__len__", "__iter__", "__next__", "__enter__", "__exit__"),
    *("__wrapped__", "__args__", "__origin__"),
} - {"__builtins__", "__loader__", "__spec__"}
_USE_AN_OLDER_PYTHON = "use a version of Python that rlcore supports"


@dataclass
class Read:
    """`variable.a.b`, or `.a.b` of a computed value if there is no `scope`."""

    scope: Scope
    variable: str = ""
    attributes: list[str] = field(default_factory=list)
    escapes: bool = True  # the result goes where its later uses cannot be told by a variable
    is_shared: bool = False  # the variable is one that closures share


@dataclass
class Line:
    reads: list[Read] = field(default_factory=list)
    refusal: tuple[str, str] | None = None  # what it does, and what to write instead
    sets: list[str] = field(default_factory=list)  # attributes and globals
    assigned: set[str] = field(default_factory=set)  # these no longer hold what they began it with
    rebinds: list[str] = field(default_factory=list)  # those of them that closures share


@functools.lru_cache(4096)
def lines_of(code: CodeType) -> dict[int | None, Line]:
    """By their numbers."""
    lines: dict[int | None, Line] = defaultdict(Line)
    instructions = _instructions(code)
    on_top: Read | None = None  # the read whose result is on top of the stack
    for instruction, following in zip(instructions, [*instructions[1:], None], strict=True):
        if on_top and _keeps_track_of_it(instruction, following):
            on_top.escapes = False
        on_top = _add_instruction(lines[_line_number(instruction)], instruction, on_top)
    # Python's tracer never shows the instructions that belong to no line.
    if refusal := _refusal_without_a_line(lines[None]):
        for line in lines.values():
            line.refusal = refusal
    return lines


def _add_instruction(line: Line, instruction: dis.Instruction, on_top: Read | None) -> Read | None:
    """Returns the read whose result it leaves on top of the stack, if there is one."""
    name = instruction.opname
    if name in opcodes.ON_THE_STACK:
        return None
    if name in opcodes.VARIABLE:
        return _add_variables(line, instruction)
    if name in opcodes.GLOBAL:
        read = Read("global", instruction.argval)
        line.reads.append(read)
    elif name in opcodes.ATTRIBUTE:
        read = _add_attribute(line, instruction, on_top)
    else:
        unknown = f"Python's instruction {name}, which the guards do not know,"
        line.refusal = line.refusal or opcodes.REFUSED.get(name, (unknown, _USE_AN_OLDER_PYTHON))
        return None
    if name.startswith("STORE"):
        line.sets.append(instruction.argval)
    return read if name.startswith("LOAD") else None


def _add_attribute(line: Line, instruction: dis.Instruction, on_top: Read | None) -> Read:
    # After a jump, something else may be on top of the stack.
    if on_top and not instruction.is_jump_target and instruction.opname != "LOAD_SUPER_ATTR":
        read = on_top
    else:
        read = Read(None)
        line.reads.append(read)
    name = instruction.argval
    read.attributes.append(name)
    is_special = name.startswith("__") and name.endswith("__")
    if is_special and name not in _HARMLESS_SPECIALS:
        line.refusal = f"a use of {name}", "read the attribute by its name"
    if name == "__dict__" and read.scope is None:
        line.refusal = "a use of __dict__", "use vars()"
    return read


def _add_variables(line: Line, instruction: dis.Instruction) -> Read | None:
    """One instruction may handle two, as `STORE_FAST_LOAD_FAST` does. Returns the last if read."""
    actions = opcodes.VARIABLE[instruction.opname]
    variables = instruction.argval if len(actions) > 1 else [instruction.argval]
    is_shared = instruction.opname.endswith("DEREF")
    read = None
    for action, variable in zip(actions, variables, strict=True):
        if action == opcodes.LOAD:
            scope: Scope = None if variable in line.assigned else "local"
            read = Read(scope, variable, is_shared=is_shared)
            line.reads.append(read)
        else:
            line.assigned.add(variable)
            if is_shared:
                line.rebinds.append(variable)
            read = None
    return read


def _instructions(code: CodeType) -> list[dis.Instruction]:
    """Without those that leave the top of the stack as it is, unless a jump lands on them."""
    everything = list(dis.get_instructions(code))
    kept = []
    for instruction, following in zip(everything, [*everything[1:], everything[-1]], strict=True):
        copies_the_top = instruction.opname == "COPY" and instruction.arg == 1
        augments = copies_the_top and following.opname == "LOAD_ATTR"  # as in `self.calls += 1`
        is_idle = augments or instruction.opname == "EXTENDED_ARG"
        if instruction.is_jump_target or not is_idle:
            kept.append(instruction)
    return kept


def _line_number(instruction: dis.Instruction) -> int | None:
    return instruction.positions.lineno if instruction.positions else None


def _keeps_track_of_it(instruction: dis.Instruction, following: dis.Instruction | None) -> bool:
    """Whether later uses of the value on top of the stack will be seen all the same.

    After `model = self.model`, later lines read it through that variable. After `super().name`,
    the method gets it as its `self`.
    """
    if instruction.opname == "LOAD_SUPER_ATTR":
        return True
    if instruction.opname != "STORE_FAST" or following is None:
        return False
    return _line_number(following) not in (_line_number(instruction), None)


def _refusal_without_a_line(unnumbered: Line) -> tuple[str, str] | None:
    """Python makes such instructions only to tidy up, and none is known to read by a name."""
    if any(read.attributes or read.scope == "global" for read in unnumbered.reads):
        return "a read that belongs to no line", _USE_AN_OLDER_PYTHON
    return unnumbered.refusal
