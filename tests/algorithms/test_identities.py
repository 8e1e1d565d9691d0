import numpy as np
import pytest
import torch

from tests.helpers import train, update

BOTH_LEARNERS = pytest.mark.parametrize("compiled", ["compiled=true", "compiled=false"])


def first_gradient(run):
    update(run)
    assert run.algorithm.learner.optimizer.steps_taken == 1
    return run.algorithm.learner.flat.gradient


@BOTH_LEARNERS
@pytest.mark.parametrize("env", ["env=lane", "env=pendulum"])
def test_ppos_first_gradient_is_a2cs(build, env, compiled):
    shared = f"{env} {compiled} algo.rollout_steps=16 algo.entropy_coef=0.01"
    shared += " network.hidden=[8] num_envs=4 algo.normalize_advantages=true algo.gae_lambda=0.9"
    ppo = first_gradient(build("algo=ppo algo.epochs=1 algo.minibatch_size=1000", shared))
    a2c = first_gradient(build("algo=a2c", shared))
    assert (ppo - a2c).norm() < 1e-4 * a2c.norm()


@BOTH_LEARNERS
def test_double_dqn_is_plain_dqn_until_the_networks_differ(build, compiled):
    shared = f"algo=dqn env=lane {compiled} algo.learning_starts=0 algo.rollout_steps=8 algo.lr=0.1"
    runs = [
        build(shared, "network.hidden=[8]", f"algo.double={double}") for double in (True, False)
    ]
    torch.testing.assert_close(*map(first_gradient, runs))

    for run in runs:
        update(run, 64)
    double, plain = (run.algorithm.learner.flat.gradient for run in runs)
    assert (double - plain).norm() > 1e-3 * plain.norm()


@BOTH_LEARNERS
def test_the_dueling_head(build, compiled):
    agent = build("algo=dqn env=acrobot algo.dueling=true", compiled).agent
    agent.model.head.weight.data.zero_()
    agent.model.head.bias.data.copy_(torch.tensor([1.0, 2.0, 6.0, 10.0]))  # three of A, then V
    assert agent.q_values(np.zeros(6)).tolist() == [8, 9, 13]
    assert agent.value(np.zeros(6), mask=[1, 1, 0]) == 9


def test_the_kl_stop_ends_an_update_early(build):
    steps = []
    for limit in ("null", "1e-7"):
        run = build(
            f"env=cartpole algo.rollout_steps=32 algo.epochs=5 algo.target_kl={limit}",
            "compiled=false",
        )
        update(run)
        steps.append(run.algorithm.learner.optimizer.steps_taken)
    assert steps == [10, 2]


def test_a_loss_that_reports_no_kl_gets_every_epoch(build):
    run = build(
        "env=cartpole algo.rollout_steps=32 algo.epochs=5 algo.target_kl=1e-7 compiled=false"
    )
    run.algorithm.learner.loss = lambda *given: (run.algorithm.loss(*given)[0], {})
    update(run)
    assert run.algorithm.learner.optimizer.steps_taken == 10


def test_schedules_fall_with_the_step_count(build):
    schedules = "algo.lr_schedule=linear algo.clip_schedule=linear algo.entropy_schedule=linear"
    values = "algo.lr=0.4 algo.clip=0.2 algo.entropy_coef=0.8"
    ppo = build("env=cartpole total_steps=1000", schedules, values).algorithm
    found = ppo.learning_rate(750), ppo.terms(750).clip, ppo.terms(750).entropy_coef
    assert found == pytest.approx((0.1, 0.05, 0.2))


@BOTH_LEARNERS
def test_ppo_learns_cartpole(tmp_path, compiled):
    settings = "algo.rollout_steps=64 algo.minibatch_size=256 algo.epochs=6 algo.lr=0.005"
    summary = train(tmp_path, "env=cartpole total_steps=8000 eval.episodes=10", settings, compiled)
    assert summary["eval"]["return_mean"] > 150  # random play gets 22
