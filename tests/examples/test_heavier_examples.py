"""The examples that lean on attention, sorting, batch norm and the gamma function."""

import pytest
import torch
from torch.distributions import Beta

from tests.examples.conftest import EXAMPLES
from tests.examples.test_examples import command_of

BRIEFLY = "num_envs=4 algo.minibatch_size=32 eval.episodes=1 eval.greedy=false compiled=true"
OFF_POLICY = "total_steps=80 algo.learning_starts=40 network.hidden=[8] env.max_episode_steps=10"


@pytest.mark.parametrize(
    "name, settings",
    [
        ("transformer.py", "total_steps=256 network.width=8"),
        ("tqc.py", OFF_POLICY),
        ("crossq.py", f"{OFF_POLICY} algo.critic_width=8"),
    ],
)
def test_it_is_compiled_and_passes_its_audits(run_command, tmp_path, name, settings):
    run_command(command_of(name), *f"{BRIEFLY} {settings}".split())
    assert "Learner: compiled\n" in (tmp_path / "train.log").read_text()


def test_a_beta_policy_is_compiled_and_learns(run_command):
    settings = "compiled=true total_steps=60000 eval.episodes=20 eval.greedy=true"
    summary = run_command(command_of("beta_policy.py"), *settings.split())
    assert summary["eval"]["return_mean"] > -500  # from -1,200


def test_the_beta_policys_samples_have_its_distribution(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from beta_policy import quantile

    policy = Beta(torch.tensor([[1.0, 2.0, 30.0]]), torch.tensor([[1.0, 5.0, 1.5]]))
    samples = quantile(policy, (torch.arange(1000.0)[:, None] + 0.5) / 1000)
    torch.testing.assert_close(samples.mean(0), policy.mean[0], rtol=0, atol=1e-3)
    torch.testing.assert_close(samples.std(0), policy.stddev[0], rtol=0, atol=1e-3)
