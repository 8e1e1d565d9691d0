import json
import shlex
import sys
from pathlib import Path

import pytest

from rlcore.app.train import train

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Runs an `rlcore-train` command from the examples folder, as a user would."""
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(command, *overrides, folder=tmp_path):
        program, *arguments = shlex.split(command)
        assert program == "rlcore-train"
        words = [*arguments, "threads=1", "eval.times=0", "log_points=2", *overrides]
        if words[0] != "--config-dir":  # a later word replaces an earlier one
            words = {word.partition("=")[0]: word for word in words}.values()
        assert train([*words, f"hydra.run.dir={folder}"]) == 0
        return json.loads((folder / "summary.json").read_text())

    return run
