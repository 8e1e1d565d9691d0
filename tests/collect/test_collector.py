import numpy as np
import pytest

from rlcore.native.random import streams
from tests.helpers import Steady


class ShortOrLong(Steady):
    def reset(self, *, seed=None, options=None):
        answer = super().reset(seed=seed)
        self.length = self.np_random.choice([1, 12])
        return answer


def test_batches_of_episodes_are_whole_and_do_not_favour_short_ones(build):
    collector = build("algo=reinforce", factory=lambda: ShortOrLong(terminates=True)).collector
    lengths = []
    for _ in range(60):
        ended = collector.episodes(4, 100).terminated[:, 0]
        assert ended[-1]
        lengths += np.diff([-1, *np.flatnonzero(ended)]).tolist()
    assert set(lengths) == {1, 12}
    assert np.mean(np.array(lengths) == 12) == pytest.approx(0.5, abs=0.05)


def test_an_episode_that_never_ends_is_cut(build):
    collector = build("algo=reinforce num_envs=2", factory=lambda: Steady(-1)).collector
    assert collector.episodes(1, 5).truncated[:, 0].tolist() == ([False] * 4 + [True]) * 2


@pytest.mark.parametrize(("algo", "epsilon"), [("ppo", 0.0), ("dqn", 1.0)])
def test_actions_are_drawn_with_the_policys_probabilities(build, algo, epsilon):
    run = build(f"algo={algo} env=lane num_envs=1")
    agent, rng = run.agent, np.random.default_rng(0)
    weights = run.algorithm.learner.flat.weights.numpy()
    weights[:] = rng.normal(0, 0.1, len(weights))
    mask = np.arange(run.env.mask.shape[1])[None] % 3 != 1
    rows = run.env.obs.repeat(20_000, 0), mask.repeat(20_000, 0)
    actions = agent.choose(*rows, streams(0, 20_000), epsilon=epsilon).astype(int)

    chances = mask[0] if epsilon else agent.action_probabilities(run.env.obs, mask)[0]
    for chosen, expected in zip(actions.T, agent.split(chances), strict=True):
        shares = np.bincount(chosen, minlength=len(expected)) / len(chosen)
        assert shares == pytest.approx(expected / expected.sum(), abs=0.015)
        assert not shares[expected == 0].any()


@pytest.mark.parametrize(
    ("keys", "epsilon"), [("algo=ppo network=gru num_envs=35", 0.0), ("algo=dqn num_envs=3", 0.3)]
)
def test_a_python_env_meets_the_same_choices_with_and_without_the_shortcut(build, keys, epsilon):
    rollouts = []
    for shortcut in (True, False):
        collector = build(keys, "compiled=true", factory=ShortOrLong).collector
        if shortcut:
            collector._choose = None  # so that it cannot be what ran
        else:
            collector._compiled = None
        steps = [field.copy() for field in collector.steps(14, epsilon).arrays()]
        rollouts.append([*steps, *collector.episodes(2, 100).arrays()])
    for first, second in zip(*rollouts, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-5)
