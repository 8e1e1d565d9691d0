"""Recurrent agents as opponents, in tournaments and in what-if values."""

import numpy as np
import pytest

import rlcore
from rlcore.collect.collector import Collector
from rlcore.envs.builtin import make_env
from rlcore.envs.lane.match import play_matches
from rlcore.envs.lane.state import rows
from tests.helpers import train


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recurrent")
    settings = "env.opponent=self network=gru num_envs=2 algo.rollout_steps=16 total_steps=64"
    train(folder, settings, "gamma=0.5 algo.epochs=1 compiled=false eval.max_episode_steps=30")
    return folder


def test_an_opponent_plays_as_it_would_by_itself(run):
    agent, env = rlcore.load(run), make_env("lane", 1, opponent=str(run), side="blue")
    env.reset(0)
    for _ in range(30):
        red = env.states["teams"][:, 1]
        expected = agent.act(rows(red["obs"])[0].copy(), red["mask"][0] > 0, greedy=True)
        env.step(np.zeros((1, 4)))
        assert env.states["teams"]["action"][0, 1].tolist() == expected.tolist()


def test_a_tournament_match_carries_the_players_memory(run, monkeypatch):
    agent, seen = rlcore.load(run), []
    choose = agent.choose

    def watched(*arguments, memory):
        seen.append(np.abs(memory).sum())
        return choose(*arguments, memory=memory)

    monkeypatch.setattr(agent, "choose", watched)
    play_matches(agent, "hard", 1, seed=0)
    assert seen[0] == 0 and all(seen[1:])


def test_a_what_if_future_starts_from_both_players_memories(run):
    episode = rlcore.play_episode(run, greedy=True, opponent=str(run))
    collector = Collector(episode.make_env(2), episode.agent, 0, greedy=True)
    episode.moment(10).restore(collector)
    collector.steps(5)
    again, original = collector.env.states["teams"], episode.states["teams"][15]
    assert (again["action"] == original["action"]).all()
    assert np.allclose(
        collector.env.opponent.memory, episode.moment(15).arrays["opponent"], atol=1e-5
    )
    assert np.allclose(collector.memory, episode.rollout.memory[15], atol=1e-5)
    assert episode.what_if(10, "move", rollouts=2).agent_value != pytest.approx(
        episode.agent.values(episode.rollout.obs[10], episode.rollout.mask[10])[0]
    )
