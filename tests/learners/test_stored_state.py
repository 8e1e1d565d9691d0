"""What earlier formats stored of an algorithm reaches the one that resumes."""

from pathlib import Path

import pytest
import torch

from rlcore.algorithms.attributes.keeper import AttributeKeeper
from rlcore.storage.checkpoint import read_checkpoint
from rlcore.storage.migrations import complete_checkpoint
from rlcore.storage.migrations.learning import checkpoint_from_3

RUNS = Path(__file__).parents[1] / "runs"


def resumed(build, folder, settings):
    saved = read_checkpoint(RUNS / folder / "checkpoints" / "last.pt")
    network = saved["config"]["network"]
    run = build(settings, f"network.hidden={network['hidden'] or 'null'}".replace(" ", ""))
    complete_checkpoint(saved, run.algorithm.state_dict)
    keeper = AttributeKeeper(run.algorithm, run.setup, lambda text: False, print)
    keeper.load_state_dict(saved["training"])
    return run.algorithm, saved["training"]["algorithm"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_reinforce_keeps_its_usual_size(build, version):
    folder = f"format_{version}/sweep/algo-reinforce"
    algorithm, stored = resumed(build, folder, "algo=reinforce env=cartpole")
    assert algorithm.usual_size == stored["usual_size"] > 0


def test_sac_keeps_its_persistence_beside_other_attributes(build):
    run = build("algo=sac env=pendulum network.hidden=[4]")
    keeper = AttributeKeeper(run.algorithm, run.setup, lambda text: False, print)
    run.algorithm.other = 5
    training = keeper.state_dict()
    training["algorithm"]["needed_persistence"] = 0.9
    del run.algorithm.other

    checkpoint_from_3({"training": training, "other_ranks": []})
    keeper.load_state_dict(training)
    assert (run.algorithm.needed_persistence, run.algorithm.other) == (0.9, 5)


@pytest.mark.parametrize(("version", "last"), [(3, [7.0, 8.0]), (1, [0.0, 0.0])])
def test_adams_vector_is_cut_up_with_its_matrices_turned(version, last):
    """Format 1 had no moments for the algorithm's own modules, which come last."""

    def state(moment):
        adam = {"steps": 1, "mean": moment, "square": moment, "compiled": {}}
        return {"nested": [{"learners": {"learner": adam}}]}

    packed = torch.arange(1.0, 9 if version == 3 else 7)
    ranks = [{"training": {"algorithm": state(packed)}} for _ in range(2)]
    saved = ranks[0] | {"format": version, "other_ranks": ranks[1:]}
    complete_checkpoint(saved, lambda: state([torch.zeros(2, 3), torch.zeros(2)]))
    for rank in ranks:
        matrix, vector = rank["training"]["algorithm"]["nested"][0]["learners"]["learner"]["square"]
        assert (matrix.tolist(), vector.tolist()) == ([[1, 3, 5], [2, 4, 6]], last)
