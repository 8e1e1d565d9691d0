"""What each line of a function reads, as its bytecode shows."""

import dis
import functools
import operator
from collections import defaultdict
from dataclasses import dataclass, field
from types import CodeType
from typing import Literal

_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR", "LOAD_SUPER_ATTR"}
_GLOBAL = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL"}
# These read by names that the guards cannot follow. Each comes with what to write instead.
_REFUSED = {
    "IMPORT_NAME": ("an import", "move it to the top of the file"),
    "MATCH_CLASS": ("a class pattern", "use isinstance and attributes"),
    "LOAD_BUILD_CLASS": ("a class statement", "move it out of the function"),
}
# Other special attributes, such as `__globals__`, lead round the guards.
_HARMLESS_SPECIALS = {
    *dir(operator),
    *("__init__", "__post_init__", "__new__", "__class__", "__qualname__", "__dict__"),
    *("__getattr__", "__setattr__", "__len__", "__iter__", "__next__", "__enter__", "__exit__"),
    *("__wrapped__", "__args__", "__origin__"),
} - {"__builtins__", "__loader__", "__spec__"}


@dataclass
class Read:
    """`variable.a.b`, or `.a.b` of a computed value if there is no `scope`."""

    scope: Literal["local", "global"] | None
    variable: str = ""
    attributes: list[str] = field(default_factory=list)
    escapes: bool = True  # the result goes where its later uses cannot be told by a variable


@dataclass
class Line:
    reads: list[Read] = field(default_factory=list)
    refusal: tuple[str, str] | None = None
    sets: list[str] = field(default_factory=list)  # attributes and globals
    assigned: set[str] = field(default_factory=set)  # these no longer hold what they began it with


@functools.lru_cache(4096)
def lines_of(code: CodeType) -> dict[int | None, Line]:
    """By their numbers. `dis` differs between versions, so what is not recognised escapes."""
    lines: dict[int | None, Line] = defaultdict(Line)
    instructions = _instructions(code)
    read: Read | None = None  # the one whose result is on top of the stack
    for instruction, following in zip(instructions, [*instructions[1:], None], strict=True):
        line, name = lines[_number(instruction)], instruction.opname
        if read and (name == "LOAD_SUPER_ATTR" or _only_names_it(instruction, following)):
            read.escapes = False
        if name in ("STORE_ATTR", "STORE_GLOBAL"):
            line.sets.append(instruction.argval)
        if name in _ATTRIBUTE:
            if read is None or instruction.is_jump_target or name == "LOAD_SUPER_ATTR":
                line.reads.append(read := Read(None))
            _add_attribute(line, read, instruction.argval)
            read = read if name.startswith("LOAD") else None
        elif name in _GLOBAL:
            line.reads.append(read := Read("global", instruction.argval))
            read = read if name.startswith("LOAD") else None
        elif "FAST" in name or "DEREF" in name:
            read = _add_variables(line, instruction)
        else:
            line.refusal = line.refusal or _REFUSED.get(name)
            read = None
    return lines


def _instructions(code: CodeType) -> list[dis.Instruction]:
    """Without those that leave the top of the stack as it is, unless a jump lands on them."""
    everything = list(dis.get_instructions(code))

    def is_idle(instruction: dis.Instruction, following: dis.Instruction) -> bool:
        augmenting = (instruction.opname, instruction.arg, following.opname)
        idle = instruction.opname == "EXTENDED_ARG" or augmenting == ("COPY", 1, "LOAD_ATTR")
        return idle and not instruction.is_jump_target

    pairs = zip(everything, [*everything[1:], everything[-1]], strict=True)
    return [instruction for instruction, following in pairs if not is_idle(instruction, following)]


def _number(instruction: dis.Instruction) -> int | None:
    return instruction.positions.lineno if instruction.positions else None


def _only_names_it(instruction: dis.Instruction, following: dis.Instruction | None) -> bool:
    """As in `model = self.model`. Later lines then read it through that variable."""
    ends_the_line = following is not None and _number(following) != _number(instruction)
    return instruction.opname == "STORE_FAST" and ends_the_line


def _add_attribute(line: Line, read: Read, name: str) -> None:
    read.attributes.append(name)
    special = name.startswith("__") and name.endswith("__")
    if special and name not in _HARMLESS_SPECIALS:
        line.refusal = f"a use of {name}", "read the attribute by its name"
    if name == "__dict__" and read.scope is None:
        line.refusal = "a use of __dict__", "use vars()"


def _add_variables(line: Line, instruction: dis.Instruction) -> Read | None:
    """One instruction may handle two, as `STORE_FAST_LOAD_FAST` does. Returns the last if read."""
    verbs = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE", "DELETE")]
    variables = instruction.argval if len(verbs) > 1 else [instruction.argval]
    read = None
    for verb, variable in zip(verbs, variables, strict=True):
        if verb == "LOAD":
            read = Read(None if variable in line.assigned else "local", variable)
            line.reads.append(read)
        else:
            line.assigned.add(variable)
            read = None
    return read
