"""The game that uses lists, pointers, dependent masks and a privileged critic together."""

import numpy as np
import pytest
import torch

import rlcore
from rlcore.envs.pytorch import Random
from rlcore.envs.pytorch.skirmish import BOLT, HEAL, HEALTH, MOVE, STRIKE, Skirmish
from rlcore.runs.start import resume_run
from tests.helpers import charts_of, train

GAME = Skirmish()


def fight(positions, health=(HEALTH,) * 6):
    state = GAME.reset(1, Random.of(torch.zeros(1, 12)))
    return state._replace(position=torch.tensor([positions]), health=torch.tensor([health]).float())


FAR_OFF = [[0.0, 0], [-0.3, 0], [-1, 1], [0.2, 0], [0.5, 0], [1, -1]]


def test_each_skill_has_its_own_targets_and_fog_hides_the_rest():
    state = fight(FAR_OFF, health=(20, 5, 5, 20, 20, 20))
    targets = GAME.action_mask(state, 0)["target"][0]
    expected = {MOVE: [], STRIKE: [3], BOLT: [3, 4], HEAL: [1]}
    assert {skill: targets[skill].nonzero().ravel().tolist() for skill in expected} == expected
    obs = GAME.observe(state, 0)
    assert not obs["units_present"][0, 5] and not obs["units"][0, 5].any()
    assert obs["unfogged"][0, 2, :2].tolist() == [1, -1]


def test_both_sides_play_the_same_game():
    state = fight(FAR_OFF, health=(20, 5, 5, 20, 9, 20))
    turned = state._replace(position=-state.position.roll(3, 1), health=state.health.roll(3, 1))

    def after_a_step(state):
        views = [(GAME.observe(state, seat), GAME.action_mask(state, seat)) for seat in range(6)]
        moves = [GAME.script(obs | {"unfogged": None}, mask, None) for obs, mask in views]
        return GAME.step(state, {k: torch.stack([m[k] for m in moves], 1) for k in moves[0]}, None)

    (first, reward, *_), (second, other_reward, *_) = after_a_step(state), after_a_step(turned)
    torch.testing.assert_close(second.position, -first.position.roll(3, 1))
    assert torch.equal(second.health, first.health.roll(3, 1))
    assert torch.equal(other_reward, -reward) and reward.all()


def test_it_plays_itself_with_memory_resumes_and_has_what_if_values(tmp_path):
    keys = "env=skirmish env.opponent=self network=gru network.hidden=[8] compiled=false gamma=0.5"
    short = "num_envs=2 algo.rollout_steps=4 algo.epochs=1 total_steps=40 eval.greedy=false"
    train(tmp_path, keys, short, "algo.value_terms=[win] eval.max_episode_steps=12")
    assert resume_run(tmp_path, {"total_steps": 80}, quiet=True)["steps"] >= 80
    assert charts_of(tmp_path).Scalars("value_terms/win")

    episode = rlcore.play_episode(tmp_path, opponent="script")
    assert episode.agent.origin.config["network"]["critic_only"] == ["unfogged"]
    step = next(step for step in range(len(episode)) if episode.legal(step, "skill")[BOLT])
    result = episode.what_if(step, "skill", rollouts=2, tail=0.3)
    assert sum(choice.probability for choice in result) == pytest.approx(1)
    moving = episode.steps_with("move", "skill")[0]
    assert np.flatnonzero(episode.legal(moving, "target")).tolist() == [0]
