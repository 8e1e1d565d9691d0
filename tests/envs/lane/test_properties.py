"""What must hold at every step, over whole matches between erratic players."""

import numpy as np
import pytest

from rlcore.envs.builtin import env_keys, make_env
from rlcore.envs.lane import constants as c
from rlcore.envs.lane.constants import HEAD_SIZES
from rlcore.envs.lane.match import Match
from rlcore.envs.lane.rules import STAT_NAMES
from rlcore.envs.lane.scripts import Script
from rlcore.envs.lane.seats import lane_spaces
from rlcore.envs.lane.state import MATCH, OBSERVATION_NAMES, VIEW, rows
from rlcore.games import RandomPlayer
from rlcore.interfaces import ActionLayout
from rlcore.native.random import streams

REWARD = env_keys("lane")["reward"]


class Erratic:
    """`hard`, but with each head random a fifth of the time, which reaches far more positions."""

    def __init__(self, seed):
        self.script, self.random = Script("hard"), RandomPlayer(ActionLayout(tuple(HEAD_SIZES)))
        self.rng = np.random.default_rng(seed)

    def choose(self, obs, mask, rng):
        planned, random = (
            self.script.choose(obs, mask, rng),
            self.random.choose(obs, mask, rng, False),
        )
        return np.where(self.rng.random(planned.shape) < 0.2, random, planned)


@pytest.fixture(scope="module")
def steps():
    """The `MATCH` records before and after each step of several matches, [2, steps]."""
    pairs = []
    for seed in range(8):
        match, player, rng = Match(REWARD, seed), Erratic(seed), streams(seed, 2)
        over = False
        while not over:
            before = match.state.tobytes()
            over = any(match.step(player.choose(match.obs, match.mask, rng))[1:])
            pairs += [before, match.state.tobytes()]
    return np.frombuffer(b"".join(pairs), MATCH).reshape(-1, 2).T


def test_the_matches_reach_every_kind_of_event(steps):
    teams = steps[1]["teams"]
    for name in ("crit", "bolt_hit", "blast_hit", "recalled", "tower_shot"):
        assert teams["events"][name].any(), name
    for name in ("kill", "tower", "last_hit", "win", "tower_dive"):
        assert teams["tally"][name].any(), name


def test_saved_states_can_be_joined():
    # NumPy writes out of bounds when it joins records whose fields overlap.
    assert np.result_type(MATCH, MATCH) == MATCH


def test_everything_stays_in_bounds(steps):
    teams = steps[1]["teams"]
    hero = teams["hero"]
    for values in (hero["health"], hero["mana"], teams["tower_health"], teams["crystal_health"]):
        assert values.min() >= 0 and values.max() <= c.FULL
    assert hero["x"].min() >= -c.HALF_LENGTH and hero["x"].max() <= c.FARTHEST_X
    assert np.abs(hero["y"]).max() <= c.HALF_WIDTH
    assert np.array_equal(hero["health"] == 0, hero["respawn"] > 0)
    assert np.array_equal(teams["minions"]["health"] > 0, teams["minions"]["alive"])
    assert np.abs(rows(teams["obs"])).max() <= 1.5
    assert rows(teams["obs"]).shape[-1] == len(set(OBSERVATION_NAMES)) == lane_spaces()[0].shape[0]


def test_nothing_comes_from_nowhere(steps):
    before, after = steps["teams"]
    totals, enemy_totals = after["totals"], after["totals"][:, ::-1]
    assert np.array_equal(after["hero"]["gold"], c.GOLD_PER_LAST_HIT * totals["last_hit"])
    assert np.array_equal(totals["kill"], enemy_totals["death"])
    assert np.array_equal(totals["tower"], after["tower_health"][:, ::-1] == 0)
    assert np.allclose(totals["hp"], after["hero"]["health"] - c.FULL)
    standing = after["tower_health"] + after["crystal_health"]
    assert np.allclose(totals["structure_damage"], standing - standing[:, ::-1])
    assert (standing <= before["tower_health"] + before["crystal_health"]).all()
    assert (after["crystal_health"][before["tower_health"] > 0] == c.FULL).all()

    between_waves = steps[1]["time"] % c.WAVE_STEPS != 0
    lost = (before["minions"]["alive"] - after["minions"]["alive"]).sum(-1)[between_waves]
    assert (lost >= after["tally"]["last_hit"][between_waves, ::-1]).all()
    assert (after["minions"]["health"] <= before["minions"]["health"])[between_waves].all()

    stride = np.hypot(*(after["hero"][axis] - before["hero"][axis] for axis in "xy"))
    walked = (after["action"][..., c.SKILL] != c.FLASH) & (after["hero"]["x"] != c.SPAWN_X)
    assert stride[walked].max() <= c.HERO_SPEED + 1e-9


def test_masks(steps):
    teams = steps[1]["teams"]
    hero, enemy = teams["hero"], teams["hero"][:, ::-1]
    moves, attacks, skills, targets = np.split(teams["mask"] > 0, c.MASK_STARTS[1:], axis=-1)
    for head in (moves, attacks, skills, targets):
        assert head[..., c.NOTHING].all()
        assert head.any((0, 1)).all()
        assert not head[(hero["respawn"] > 0) | (hero["recall"] > 0), 1:].any()
    for skill, name, mana in (
        (c.BOLT, "bolt", c.BOLT_MANA),
        (c.ULTIMATE, "ultimate", c.ULTIMATE_MANA),
        (c.FLASH, "flash", 0),
    ):
        assert not skills[(hero[f"{name}_cooldown"] > 0) | (hero["mana"] < mana), skill].any()
    assert not targets[enemy["respawn"] > 0, c.HERO].any()
    assert not targets[~teams["minions"]["alive"][:, ::-1].any(-1), c.MINION].any()
    assert not teams["totals"]["illegal"].any()  # whatever the mix of legal values


def test_swapping_the_sides_swaps_the_outcome_exactly(steps):
    match = Match(REWARD, 0)
    for before, after in zip(*steps[:, ::3], strict=True):
        match.state[0] = before
        for field in ("teams", "dice"):
            match.state[field] = before[field][::-1]
        match.step(after["teams"]["action"][::-1])
        assert match.teams.tobytes() == after["teams"][::-1].tobytes()


def test_the_observation_holds_all_that_affects_the_next_step(steps):
    match = Match(REWARD, 0)
    agreed = []
    for before, after in zip(*steps[:, ::5], strict=True):
        match.state[...] = _match_from(rows(before["teams"]["obs"])[0])
        match.state["dice"] = before["dice"]
        match.refresh()
        match.step(after["teams"]["action"])
        agreed.append(np.allclose(match.obs, rows(after["teams"]["obs"]), atol=1e-4))
    # float32 can tip a unit that stands exactly at the edge of a range.
    assert np.mean(agreed) > 0.99


def _match_from(obs):
    """A match rebuilt from nothing but blue's observation."""
    view, match = obs.view(VIEW)[0], np.zeros(1, MATCH)
    match["time"] = round(float(view["time"]) * c.TIME_LIMIT)
    for team, seen, sign in zip(
        match["teams"][0], (view["own"], view["enemy"]), (1, -1), strict=True
    ):

        def read(name, unit, seen=seen):
            return np.round(seen[name].astype(float) * unit, 5)

        length = sign * c.HALF_LENGTH
        hero = {"x": length, "y": c.HALF_WIDTH, "health": c.FULL, "mana": c.FULL}
        hero |= {"gold": c.GOLD_FOR_DOUBLE_DAMAGE, "recall": c.RECALL_STEPS}
        hero |= {"respawn": c.RESPAWN_STEPS + c.RESPAWN_GROWTH * c.TIME_LIMIT}
        for skill in ("attack", "bolt", "ultimate", "flash"):
            hero[f"{skill}_cooldown"] = getattr(c, f"{skill.upper()}_COOLDOWN")
        bolt = {"x": length, "y": c.HALF_WIDTH, "vx": sign * c.BOLT_SPEED, "vy": c.BOLT_SPEED}
        structures = {"tower_health": c.FULL, "crystal_health": c.FULL}
        structures |= {"tower_cooldown": c.TOWER_COOLDOWN, "tower_anger": c.TOWER_ANGER_STEPS}
        for record, prefix, units in (
            (team["hero"], "", hero),
            (team, "", structures),
            (team["bolt"], "bolt_", bolt | {"timer": c.BOLT_STEPS}),
            (team["blast"], "blast_", {"x": length, "y": c.HALF_WIDTH, "timer": c.ULTIMATE_DELAY}),
            (team["minions"], "minion_", {"x": length, "health": c.MINION_HEALTH}),
        ):
            for name, unit in units.items():
                value = read(prefix + name, unit)
                record[name] = np.rint(value) if record.dtype[name].kind == "i" else value
        team["minions"]["alive"] = team["minions"]["health"] > 0
    return match


def play(env, player, count):
    rng = streams(5, env.num_envs)
    for _ in range(count):
        yield env.step(player.choose(env.obs, env.mask, rng))


def test_a_restored_env_plays_on_exactly_through_later_matches():
    env, restored = make_env("lane", 8), make_env("lane", 8)
    env.reset(3)
    for _ in play(env, Script("hard"), 700):
        pass
    restored.load_state_dict(env.state_dict())
    endings = 0
    for one, other in zip(*(play(e, Script("hard"), 1200) for e in (env, restored)), strict=True):
        endings += one.terminated.sum()
        assert np.array_equal(one.next_obs, other.next_obs)
        assert np.array_equal(one.reward, other.reward)
    assert endings >= 4


def test_without_shaping_the_reward_is_exactly_the_five_terms():
    off = dict.fromkeys(("win", "structure_damage", "hero_damage", "hanging_back"), 0)
    env = make_env("lane", 16, reward=off)
    env.reset(0)
    returns, checked = np.zeros(16), 0
    for step in play(env, Erratic(0), c.TIME_LIMIT):
        returns += step.reward
        for index in np.flatnonzero(step.terminated | step.truncated):
            stats = dict(zip(STAT_NAMES, step.stats[index], strict=True))
            health = c.FULL * step.next_obs[index, OBSERVATION_NAMES.index("own.health")]
            expected = 3 * (stats["kills"] - stats["deaths"]) + 0.5 * stats["towers"]
            expected += 0.1 * stats["last_hits"] + 0.01 * (health - c.FULL)
            logged = sum(value for name, value in stats.items() if name.startswith("reward/"))
            assert [returns[index], logged] == pytest.approx([expected] * 2, abs=1e-3)
            returns[index], checked = 0, checked + 1
    assert checked >= 16


def test_tower_range_is_paid_for_each_step_in_range():
    env = make_env("lane", 4, reward=dict.fromkeys(REWARD, 0) | {"tower_range": -0.5}, side="red")
    env.reset(0)
    paid = 0
    for step in play(env, Script("hard"), 500):
        hero, blue = env.states["teams"]["hero"][:, 1], env.states["teams"][:, 0]
        near = np.hypot(hero["x"] + c.TOWER_X, hero["y"]) <= c.TOWER_RANGE
        steady = (hero["x"] != c.SPAWN_X) & (blue["tower_health"] > 0)
        assert np.array_equal(step.reward[steady], -0.5 * near[steady])
        paid += step.reward.sum()
    assert paid < 0
