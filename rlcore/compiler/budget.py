"""Decides when recording a function again and again costs more than compiling it saves.

It counts calls and never seconds, so that one seed gives one run.
"""

from rlcore.interfaces import State

# In calls: each compiled call saves about what one call takes in PyTorch.
RECORDING = 16
COMPILING = 1000
MOST_DEBT = 250
# A form is one piece of machine code for a function, such as one side of a branch. A function soon
# runs out of those, so a few cost nothing. It does not run out of sizes, so each counts as several.
FREE_FORMS = 6
FORMS_PER_SIZE = 6


class Budget:
    def __init__(self) -> None:
        self.calls = 0
        self.forms = 0  # that have been compiled after the first
        self.resumed_in_debt = False
        self._paid_at = 0  # the call by which the recordings so far will have paid for themselves

    @property
    def debt(self) -> int:
        return max(self._paid_at - self.calls, 0)

    @property
    def spent(self) -> bool:
        return self.debt > MOST_DEBT

    def charge(self, forms: int) -> None:
        """For recording again, and for compiling if that found new `forms`."""
        self.forms += forms
        compiling = COMPILING if forms and self.forms > FREE_FORMS else 0
        self._paid_at = self.calls + self.debt + RECORDING + compiling
        self.resumed_in_debt = False

    def state_dict(self) -> State:
        return {"debt": self.debt, "forms": self.forms}

    def load_state_dict(self, state: State) -> None:
        """What was changing then is taken to have changed again, as it would in an unbroken run."""
        self._paid_at = self.calls + state["debt"]
        self.forms = state["forms"]
        self.resumed_in_debt = self.debt > 0
