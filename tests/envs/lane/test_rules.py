"""Each rule on a position set up for it."""

import numpy as np
import pytest

from rlcore.envs.builtin import env_keys
from rlcore.envs.lane import constants as c
from rlcore.envs.lane.match import Match
from rlcore.envs.lane.state import REWARD_TERMS


class Scene:
    """Blue and red near mid-lane with no minions. Each team's x points at its enemy."""

    def __init__(self, blue_x=-1.5, red_x=-1.5, seed=0):
        self.match = Match(env_keys("lane")["reward"], seed)
        self.blue, self.red = self.match.teams
        self.match.teams["minions"] = 0
        self.blue["hero"]["x"], self.red["hero"]["x"] = blue_x, red_x
        self.match.refresh()

    def add_minion(self, team, x, health=c.MINION_HEALTH, slot=0):
        team["minions"][slot] = (x, health, 1, 0)
        self.match.refresh()
        return team["minions"][slot]

    def step(self, blue="", red="", times=1):
        """Actions are words, such as "attack hero"; heads that are not named do nothing."""
        for _ in range(times):
            result = self.match.step([action(blue), action(red)])
        return result

    def blue_may(self):
        names = [name for values in c.HEADS.values() for name in values]
        return {name for name, legal in zip(names, self.match.mask[0], strict=True) if legal}


def action(words):
    return [
        next((index for index, name in enumerate(values) if name in words.split()), 0)
        for values in c.HEADS.values()
    ]


def health(team):
    return pytest.approx(team["hero"]["health"], abs=0.5)  # give or take regeneration


def test_attacks_sometimes_crit():
    damage = []
    for seed in range(400):
        scene = Scene(seed=seed)
        scene.step("attack hero")
        damage.append(scene.red["hero_wounds"])
    assert set(damage) == {c.ATTACK_DAMAGE, c.ATTACK_DAMAGE * c.CRIT_FACTOR}
    assert np.mean(np.array(damage) > c.ATTACK_DAMAGE) == pytest.approx(c.CRIT_CHANCE, abs=0.06)


def test_an_attack_out_of_range_does_nothing_and_costs_nothing():
    scene = Scene(-3, -3)
    scene.step("attack hero")
    assert health(scene.red) == c.FULL
    assert "attack" in scene.blue_may()


def test_only_the_killing_blow_pays_gold():
    scene = Scene(red_x=c.SPAWN_X)
    minion = scene.add_minion(scene.red, -1)
    scene.step("attack minion")
    assert 0 < minion["health"] < c.MINION_HEALTH and scene.blue["hero"]["gold"] == 0
    scene.step("attack minion", times=2 * c.ATTACK_COOLDOWN)
    assert not minion["alive"] and scene.blue["hero"]["gold"] == c.GOLD_PER_LAST_HIT

    scene = Scene(red_x=c.SPAWN_X)
    minion = scene.add_minion(scene.red, -1, health=0.1)
    scene.add_minion(scene.blue, -1)
    scene.step()
    assert not minion["alive"] and scene.blue["hero"]["gold"] == 0


def test_gold_makes_a_hero_stronger():
    poor, rich = Scene(), Scene()
    rich.blue["hero"]["gold"] = c.GOLD_FOR_DOUBLE_DAMAGE
    for scene in (poor, rich):
        scene.step("attack hero")
    assert rich.red["hero_wounds"] == 2 * poor.red["hero_wounds"] > 0


@pytest.mark.parametrize("answer", ["stand", "sidestep", "hide"])
def test_a_bolt_travels_and_can_be_dodged_or_blocked(answer):
    scene = Scene(-3.5, -3.5)
    if answer == "hide":
        scene.add_minion(scene.red, -1.5)
    scene.step("bolt hero")
    assert health(scene.red) == c.FULL
    scene.step(red="up" if answer == "sidestep" else "", times=c.BOLT_STEPS)
    assert health(scene.red) == c.FULL - (c.BOLT_DAMAGE if answer == "stand" else 0)


@pytest.mark.parametrize(("answer", "damage"), [("back", c.ULTIMATE_DAMAGE), ("flash", 0)])
def test_only_a_flash_escapes_the_ultimate(answer, damage):
    scene = Scene()
    scene.step("ultimate hero", "back")
    scene.step(red=answer, times=c.ULTIMATE_DELAY)
    assert health(scene.red) == c.FULL - damage


def test_a_recall_takes_time_and_is_broken_by_damage():
    scene = Scene()
    scene.blue["hero"]["health"] = 50
    scene.match.refresh()
    saved = scene.match.state.copy()
    scene.step("recall")
    assert scene.blue_may() == {"stay", "hold", "none"}
    scene.step("forward", times=c.RECALL_STEPS - 2)
    assert scene.blue["hero"]["x"] == -1.5
    scene.step()
    assert scene.blue["hero"]["x"] == c.SPAWN_X
    scene.step(times=15)
    assert health(scene.blue) == c.FULL

    scene.match.state[...] = saved
    scene.step("recall")
    scene.step(red="attack hero")
    scene.step(times=c.RECALL_STEPS)
    assert scene.blue["hero"]["x"] == -1.5


def test_a_dead_hero_can_do_nothing_until_it_respawns():
    scene = Scene()
    scene.blue["hero"]["health"] = 1
    scene.step(red="attack hero")
    assert (scene.blue["tally"]["death"], scene.red["tally"]["kill"]) == (1, 1)
    scene.step(times=c.RESPAWN_STEPS - 1)
    assert scene.blue_may() == {"stay", "hold", "none"}
    scene.step()
    assert (health(scene.blue), scene.blue["hero"]["x"]) == (c.FULL, c.SPAWN_X)
    assert scene.blue["totals"]["death"] == 1


@pytest.mark.parametrize(
    ("escorted", "deed", "victim"),
    [(True, "", c.MINION), (True, "attack hero", c.HERO), (False, "", c.HERO)],
)
def test_a_tower_shoots_minions_first_and_a_hero_who_attacks_a_hero(escorted, deed, victim):
    scene = Scene(6, -9)
    if escorted:
        scene.add_minion(scene.blue, 5)
    scene.step(deed)
    assert scene.red["events"]["tower_shot"] == victim
    assert health(scene.blue) == c.FULL - (c.TOWER_HERO_DAMAGE if victim == c.HERO else 0)
    assert scene.blue["tally"]["tower_range"] == 1
    assert scene.blue["tally"]["tower_dive"] == (victim == c.HERO)


def test_a_hero_can_hit_a_structure_only_with_a_minion_near_it():
    scene = Scene(-c.TOWER_X - c.ATTACK_RANGE - 1, c.SPAWN_X)
    scene.step("attack structure")
    assert scene.red["tower_health"] == c.FULL and "structure" not in scene.blue_may()
    scene.add_minion(scene.blue, -c.TOWER_X - c.TOWER_RANGE + 0.1)
    scene.step("attack structure")
    assert scene.red["tower_health"] < c.FULL - c.ATTACK_DAMAGE


def test_the_crystal_can_be_hit_only_once_its_tower_is_down_and_then_decides_the_match():
    scene = Scene(-c.CRYSTAL_X - 1, c.SPAWN_X)
    scene.add_minion(scene.blue, -c.CRYSTAL_X - 5)
    scene.red["crystal_health"] = 0.1
    scene.step("attack structure")
    assert scene.red["crystal_health"] == 0.1
    scene.red["tower_health"] = 0
    scene.match.refresh()
    _, terminated, truncated = scene.step("attack structure")
    assert (terminated, truncated) == (True, False)
    assert np.sign(scene.match.reward_terms[:, REWARD_TERMS.index("win")]).tolist() == [1, -1]


def test_the_time_limit_is_a_truncation_and_a_draw():
    scene = Scene()
    scene.match.state["time"] = c.TIME_LIMIT - 2
    assert scene.step()[1:] == (False, False)
    assert scene.step()[1:] == (False, True)
    assert not scene.match.stats[:, :2].any()


def test_an_illegal_value_is_counted_and_only_its_head_does_nothing():
    clean, faulty = Scene(), Scene()
    for scene, words in ((clean, "forward"), (faulty, "forward bolt minion")):
        scene.blue["hero"]["mana"] = 0
        scene.match.refresh()
        scene.step(words)
    assert np.array_equal(clean.match.obs, faulty.match.obs)
    assert faulty.blue["hero"]["x"] > -1.5
    assert (clean.blue["totals"]["illegal"], faulty.blue["totals"]["illegal"]) == (0, 2)
