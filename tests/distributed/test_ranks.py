"""One run over two processes on loopback. rank.py is what they do."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import rlcore
from benchmarks.ranks import launched
from rlcore.errors import RlcoreError
from rlcore.interfaces import Rollout
from rlcore.keys.tree import flattened
from rlcore.runs.loading import open_run
from rlcore.runs.start import resume_run
from rlcore.storage.folder import RunFolder
from tests.distributed.rank import UPDATES, learn_from
from tests.helpers import assert_same

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("ranks")
    arguments = ["-m", "tests.distributed.rank", folder]
    options = {"cwd": request.config.rootpath, "stderr": subprocess.PIPE, "text": True}
    with launched(2, arguments, **options) as (first, _):
        error = first.communicate(timeout=300)[1]
    assert (folder / "1.pickle").exists(), error
    (folder / "end").write_text(f"{first.returncode} {error}")
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(2)]


def shared(agent_state):
    """All but the returns of the episodes that a rank's own envs are in."""
    leaves = flattened(agent_state).items()
    return {key: value for key, value in leaves if "running" not in key and value is not None}


@pytest.mark.parametrize("name", UPDATES)
def test_two_ranks_take_the_step_of_one_process_on_the_joined_batch(build, seen, name):
    (first, learned), (second, _) = (rank["updates"][name] for rank in seen)
    assert first.reward.shape == (24, 2) and not np.array_equal(first.obs[0], second.obs[0])
    run = build(UPDATES[name])
    before = shared(run.agent.state_dict())
    learn_from(run, Rollout(*(np.concatenate(both, 1) for both in zip(first, second, strict=True))))
    for key, alone in shared(run.agent.state_dict()).items():
        start = np.asarray(before[key], float)
        step, together = np.asarray(alone) - start, np.asarray(shared(learned)[key]) - start
        assert np.linalg.norm(together - step) <= 1e-3 * np.linalg.norm(step) + 1e-6, key
    weights = [key for key in before if key.endswith("weight")]
    assert any(abs(shared(learned)[key] - before[key]).max() > 1e-3 for key in weights)


def test_the_ranks_hold_the_same_agent_after_every_update(seen):
    assert len(seen[0]["agents"]) == 1024 // (4 * 32)
    for pair in zip(seen[0]["agents"], seen[1]["agents"], strict=True):
        assert_same(*map(shared, pair))


def test_one_rank_writes_a_run_that_one_process_loads(folder, seen):
    summary = RunFolder(folder / "whole").summary()
    assert (summary["status"], summary["steps"], summary["processes"]) == ("finished", 1024, 2)
    assert seen[0]["whole"] == seen[1]["whole"] and not (folder / "untouched").exists()
    assert_same(shared(rlcore.load(folder / "whole").state_dict()), shared(seen[1]["agents"][-1]))
    with pytest.raises(RlcoreError, match=r"as many processes as it had, 2.*init="):
        resume_run(folder / "whole", {})


def test_a_signal_to_one_rank_stops_all_and_resuming_is_exact(folder, seen):
    assert (seen[0]["stopped"]["status"], seen[0]["stopped"]["steps"]) == ("interrupted", 384)
    assert seen[0]["resumed"]["curve"] == seen[0]["whole"]["curve"]
    assert_same(*(rlcore.load(folder / name).state_dict() for name in ("whole", "parts")))


def test_what_cannot_be_shared_is_refused_at_the_start(seen):
    for rank in seen:
        assert "num_envs=3 does not divide among 2 processes" in rank["refusals"][0]
        assert "algo=q_learning cannot run over several processes" in rank["refusals"][1]


def test_a_rank_that_falls_silent_ends_the_run_and_the_checkpoint_stands(folder):
    end = (folder / "end").read_text()
    assert end.startswith("1 ") and "Another process of this run has stopped" in end
    assert open_run(folder / "frozen").steps == 256
