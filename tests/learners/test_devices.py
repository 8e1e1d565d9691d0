import dataclasses

import numpy as np
import pytest

import rlcore
from rlcore.runs.build import build_algorithm
from rlcore.runs.start import resume_run
from tests.helpers import DEEP, needs_gpu, train, update

SHORT = "num_envs=4 algo.rollout_steps=16 total_steps=1200"


@pytest.mark.parametrize(
    "pair",
    [
        *(f"algo={algo} env=lane" for algo in DEEP),
        "algo=pqn env=cartpole",
        "env=pendulum",
        "algo=sac env=pendulum",
        "env=lane network=gru",
    ],
)
def test_an_update_reads_nothing_back_and_mixes_no_devices(build, pair):
    """The meta device holds no data, so a read raises, as does an operand left on the CPU."""
    settings = "algo.learning_starts=0" if "dqn" in pair or "sac" in pair else ""
    # The KL stop is the one thing that reads, once an epoch.
    settings += " algo.target_kl=null" * ("algo=" not in pair or "ppo" in pair)
    run = build(pair, settings, "compiled=false algo.rollout_steps=8 num_envs=2")
    algorithm, rollout = build_algorithm(run.config), run.collector.steps(8)
    estimates = run.algorithm.estimate(run.algorithm.absorb(rollout))
    setup = dataclasses.replace(run.setup, device="meta", compiled="auto")
    algorithm.begin_training(algorithm.build_agent(setup), setup)
    algorithm.estimate = lambda _: estimates  # which acts, and so has to read
    if "pqn" in pair:
        algorithm.targets = run.algorithm.targets  # likewise
    algorithm.update(algorithm.absorb(rollout), 0)
    with pytest.raises(NotImplementedError, match="meta"):  # the metrics are there, still unread
        algorithm.metrics()
    assert algorithm.describe_backend().startswith("PyTorch")
    assert all(weight.storage_offset() % 4 == 0 for weight in algorithm.parameters())  # 16 bytes


@needs_gpu
@pytest.mark.parametrize("algo", DEEP)
def test_cuda_computes_the_cpus_gradient(build, algo):
    settings = "algo.learning_starts=0" if algo == "dqn" else ""
    gradients = []
    for device in ("cpu", "cuda"):
        run = build(
            f"algo={algo} env=lane compiled=false device={device} algo.lr=1e-9", SHORT, settings
        )
        update(run)
        gradients.append(run.algorithm.learner.flat.gradient.cpu())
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
