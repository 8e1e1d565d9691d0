import numpy as np
import pytest
import torch

import rlcore
from rlcore.learners.adam import Adam
from rlcore.learners.autograd import TorchLearner
from rlcore.networks.flat import flatten_parameters
from rlcore.runs.training import resume_run
from tests.helpers import DEEP, train

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SHORT = "num_envs=4 algo.rollout_steps=16 total_steps=1200"


@pytest.mark.parametrize("pair", [*(f"algo={algo} env=lane" for algo in DEEP), "env=pendulum"])
def test_an_update_reads_nothing_back_and_mixes_no_devices(build, pair):
    """The meta device holds no data, so a read raises, as does an operand left on the CPU."""
    settings = "algo.learning_starts=0" if "dqn" in pair else ""
    run = build(pair, settings, "compiled=false algo.rollout_steps=8 num_envs=2")
    algorithm, model = run.algorithm, run.agent.model
    rollout = run.collector.steps(8)
    if algorithm.target_network:
        algorithm.replay.add(rollout)
        algorithm.target_network.to("meta")
    else:
        estimates = algorithm.estimate(rollout)  # which acts, on the host
        algorithm.estimate = lambda _: estimates
    optimizer = Adam(flatten_parameters(model.to("meta")), 1e-5, 0.5)
    algorithm.learner = TorchLearner(model, algorithm.loss, optimizer)
    algorithm.update(rollout, 0)
    assert optimizer.steps > 0


@needs_gpu
@pytest.mark.parametrize("algo", DEEP)
def test_cuda_computes_the_cpus_gradient(build, algo):
    settings = "algo.learning_starts=0" if algo == "dqn" else ""
    gradients = []
    for device in ("cpu", "cuda"):
        run = build(
            f"algo={algo} env=lane compiled=false device={device} algo.lr=1e-9", SHORT, settings
        )
        run.algorithm.update(run.algorithm.collect(run.collector, 0), 0)
        gradients.append(run.algorithm.learner.optimizer.gradient.cpu())
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[0].norm()


@needs_gpu
@pytest.mark.parametrize("algo", DEEP)
def test_a_run_moves_between_cuda_and_the_cpu(tmp_path, algo):
    assert train(tmp_path, f"algo={algo} env=cartpole device=cuda", SHORT)["device"] == "cuda"
    assert np.isfinite(rlcore.load(tmp_path).value(np.zeros(4)))
    for steps, device in ((2400, "cpu"), (3600, "cuda:0")):
        summary = resume_run(tmp_path, {"total_steps": steps, "device": device}, quiet=True)
        assert (summary["status"], summary["device"]) == ("finished", device)


@needs_gpu
def test_auto_takes_the_gpu_only_for_large_networks(build):
    assert build("env=cartpole").setup.device == "cpu"
    assert build("env=cartpole network.hidden=[512]").setup.device == "cuda"
