"""`rlcore.train(init=agent)`: a run stores only paths, so the agent becomes a file of the run."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder, replacing, require_inside

if TYPE_CHECKING:
    from rlcore.agents.base import Agent

INITIAL_AGENT = Path("checkpoints", "init", "agent.pt")  # within the run's folder


@contextlib.contextmanager
def saved_for_now(agent: "Agent") -> Iterator[Path]:
    """The config depends on the agent, and the run's folder on the config."""
    from rlcore.agents.base import Agent

    if not isinstance(agent, Agent):
        raise RlcoreError(f"init should be a run folder, a file or an agent, not {agent!r:.80}.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, INITIAL_AGENT.name)
        agent.save(file)
        yield file


@contextlib.contextmanager
def kept_in_run(saved: Path, run: RunFolder) -> Iterator[Path]:
    """Copy the initial agent into a new run's folder. It stays only if the run begins."""
    file = (run.path / INITIAL_AGENT).absolute()
    if run.holds_run():
        yield file
        return
    require_inside(run.path)
    try:
        with replacing(file) as stream:
            stream.write(saved.read_bytes())
        yield file
    finally:
        if not run.holds_run():
            with contextlib.suppress(OSError):
                file.unlink()
                file.parent.rmdir()
                file.parent.parent.rmdir()
