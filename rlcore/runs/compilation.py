"""Passes on what the compiler has to tell of a run: its kernels, and the precision of its steps."""

from rlcore.compiler.notices import Precision
from rlcore.compiler.profile import Profile
from rlcore.errors import writing
from rlcore.runs.monitor.terminal import Terminal
from rlcore.runs.parts import Parts
from rlcore.storage.folder import RunFolder

KERNELS_ON_THE_TERMINAL = 15


class CompilationReport:
    """Only the first rank has a `folder`."""

    def __init__(self, parts: Parts, terminal: Terminal, folder: RunFolder | None) -> None:
        self._parts, self._terminal, self._folder = parts, terminal, folder
        self.wants_profiles = bool(parts.config["profile"] and folder)
        self._profiled = False
        self._said: set[str] = set()

    def profiled(self, profile: Profile) -> None:
        assert self._folder is not None
        file = self._folder.profile_file
        with writing(file), file.open("a" if self._profiled else "w", encoding="utf-8") as stream:
            stream.write(f"{profile}\n\n")
        self._profiled = True
        self._terminal.say(f"\n{profile.table(KERNELS_ON_THE_TERMINAL)}\n")

    def chose(self, precision: Precision, remark: str) -> None:
        if precision == "bfloat16":
            self._parts.precision = precision
        self._say_once(f"Precision: {precision} ({remark})")

    def finish(self) -> None:
        if self._folder and self._profiled:
            self._terminal.say(f"Every kernel is listed in {self._folder.profile_file}")
        elif self.wants_profiles:
            self._terminal.say("Nothing ran as machine code, so there are no kernels to list.")

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._terminal.say(message)
