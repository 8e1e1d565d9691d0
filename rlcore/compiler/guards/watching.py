"""Shows the guards each line of Python before it runs, and each call into a library."""

import builtins
import contextlib
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import torch

from rlcore.compiler.fallback import PASS_IT_IN
from rlcore.compiler.guards.guards import Guards
from rlcore.compiler.guards.kinds import HOOK_TABLES, advice_on, is_trusted
from rlcore.compiler.guards.reads import Line, lines_of
from rlcore.compiler.guards.refusal import refuse
from rlcore.compiler.guards.sources import Author, author_of, place_of

Tracer = Callable[[FrameType, str, Any], Any]  # as `sys.settrace` takes

# A tracer does not see the arguments of these, so stand-ins take their place for the while.
_BY_NAME = ("getattr", "hasattr", "setattr", "delattr", "vars")
_MODULE_CALL = torch.nn.Module._call_impl.__code__
# The compiler's own frames that go on to call a part of the function.
_CALLS_ON = {"stand_in", "__torch_function__"}


class Watcher:
    """The user's code and rlcore's are traced by the line. A library is trusted with what it gets.

    `on_entry` is called with each frame that is traced, and returns what to do when it ends.
    """

    def __init__(self, guards: Guards, on_entry: Callable[[], Callable[[], None] | None]) -> None:
        self.guards, self._on_entry = guards, on_entry
        self._muted: contextlib.ExitStack | None = None  # within code that is no part of it
        self._busy = False  # the guards are at work, and their own lookups are no part of it either
        self._exits: dict[FrameType, Callable[[], None]] = {}
        self._mentioned: set[CodeType] = set()
        self._read_of_shared: dict[str, set[str]] = defaultdict(set)  # attributes, by variable
        self._tracer = self._on_call
        self._originals = {name: builtins.__dict__[name] for name in _BY_NAME}
        self._stand_ins = {name: self._stand_in(x) for name, x in self._originals.items()}
        handlers = map(signal.getsignal, signal.valid_signals())
        self._signal_handlers = {getattr(handler, "__code__", None) for handler in handlers}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        before = sys.gettrace()
        builtins.__dict__.update(self._stand_ins)
        sys.settrace(self._tracer)
        try:
            yield
        finally:
            sys.settrace(before)
            self._unmute()
            builtins.__dict__.update(self._originals)
            for leave in reversed(self._exits.values()):
                leave()

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Tracer | None:
        if self._muted:
            return None
        self._busy = True
        try:
            return self._enter(frame)
        finally:
            self._busy = False

    def _enter(self, frame: FrameType) -> Tracer | None:
        """Returns the frame's own tracer, if it needs one."""
        author, code = author_of(frame), frame.f_code
        module = str(frame.f_globals.get("__name__"))
        if author is Author.COMPILER:
            if code.co_name in _CALLS_ON:
                return None
            return self._mute(frame, from_pytorch_too=False)
        if code in self._signal_handlers or module.startswith("importlib"):
            return self._mute(frame, from_pytorch_too=True)
        known = self.guards.enter(code)
        if author in (Author.LIBRARY, Author.PYTHON):
            from_a_library = frame.f_back is not None and frame.f_back.f_trace is None
            if from_a_library or is_trusted(module):
                self._trust(frame)
                return None
            if author is Author.LIBRARY:
                refuse(f"a call into {module}, which the guards cannot follow,", advice_on(module))
        if not known:
            refuse(f"a call of {code.co_name} that the guards could not follow", PASS_IT_IN)
        if leave := self._on_entry():
            self._exits[frame] = leave
        return self._on_traced

    def _trust(self, frame: FrameType) -> None:
        """A library may read any name that its code holds, on any loose object."""
        code, names = frame.f_code, frame.f_code.co_names
        if code is _MODULE_CALL:
            # Tables of hooks are most of what there is to check, so only this module's are taken.
            names = tuple(name for name in names if "hooks" not in name)
            for table in HOOK_TABLES:
                self.guards.follow(frame.f_locals["self"], [table])
        if code not in self._mentioned:
            self._mentioned.add(code)
            self.guards.mention(names, traced=False)

    def _mute(self, frame: FrameType, from_pytorch_too: bool) -> Tracer:
        """Watch nothing until `frame` returns."""
        builtins.__dict__.update(self._originals)
        frame.f_trace_lines = False
        self._muted = contextlib.ExitStack()
        if from_pytorch_too:
            self._muted.enter_context(torch._C.DisableTorchFunction())
            self._muted.enter_context(torch._C._DisableTorchDispatch())
        return self._on_muted

    def _unmute(self) -> None:
        if self._muted:
            self._muted.close()
        self._muted = None

    def _on_muted(self, frame: FrameType, event: str, argument: object) -> Tracer | None:
        if event == "return" and self._muted:
            self._unmute()
            builtins.__dict__.update(self._stand_ins)
        return self._on_muted

    def _on_traced(self, frame: FrameType, event: str, argument: object) -> Tracer | None:
        self._busy = True
        try:
            if event == "line":
                self._before_line(frame)
            elif event == "return":
                self.guards.place = place_of(frame.f_back)
                if frame in self._exits:
                    self._exits.pop(frame)()
        finally:
            self._busy = False
        return self._on_traced

    def _before_line(self, frame: FrameType) -> None:
        guards, line = self.guards, lines_of(frame.f_code)[frame.f_lineno]
        if line.refusal:
            what, advice = line.refusal
            refuse(what, advice if author_of(frame) is Author.USER else PASS_IT_IN)
        guards.place = place_of(frame)
        for name in line.sets:
            guards.assignments[name] = guards.place
        variables = frame.f_locals
        for read in line.reads:
            if read.scope == "global":
                owner = guards.read_global(frame, read.variable)
            elif read.scope == "local":
                owner = variables.get(read.variable)
            else:
                owner = None
            guards.follow(owner, read.attributes, read.escapes)
        self._follow_shared_variables(line)

    def _follow_shared_variables(self, line: Line) -> None:
        """A closure may rebind a variable while another function is half-way through a line."""
        for variable in line.rebinds:
            self.guards.mention(self._read_of_shared[variable])
        for read in line.reads:
            if read.is_shared:
                self._read_of_shared[read.variable].update(read.attributes)

    def _stand_in(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def stand_in(*arguments: Any) -> Any:
            if sys.gettrace() is self._tracer and not (self._muted or self._busy):
                self._before_lookup(*arguments)
            if not arguments:  # `vars()` would give the variables of this frame
                return sys._getframe(1).f_locals
            return original(*arguments)

        return stand_in

    def _before_lookup(self, owner: Any = None, name: str = "__dict__", *_: Any) -> None:
        if owner is None and name == "__dict__":
            refuse("a call of vars() without an object", "name the variables")
        self.guards.follow(owner, [name])
