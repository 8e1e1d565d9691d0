"""Small envs with lists of units, dependent masks and privileged keys. Stored runs name them."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence

SLOTS = 16


class Weakest(gymnasium.Env):
    """Pays for picking the unit with the least health. `form` is how the units are given."""

    action_space = Discrete(SLOTS)

    def __init__(self, form="sequence", least=2, most=8):
        self.form, self.least, self.most = form, least, most
        rows = Box(0, 100, (SLOTS, 3))
        self.observation_space = {
            "sequence": Dict(units=Sequence(Box(0, 100, (3,)))),
            "stacked": Sequence(Box(0, 100, (3,)), stack=True),
            "items": Dict(units=Sequence(Dict(health=Box(0, 100, ()), kind=Discrete(3, start=1)))),
            "padded": Dict(units=rows, present=MultiBinary(SLOTS)),
            "column": Box(0, 100, (SLOTS, 4)),
        }[form]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        count = self.np_random.integers(self.least, self.most + 1)
        self.units = self.np_random.uniform(0, 100, (count, 3)).astype(np.float32)
        return self.show(self.units)

    def step(self, action):
        assert action < len(self.units)
        obs, info = self.show(self.units)
        return obs, float(action == self.units[:, 0].argmin()), True, False, info

    def show(self, units, padding=0.0):
        present = np.arange(SLOTS) < len(units)
        rows = np.full((SLOTS, 3), padding, np.float32)
        rows[: len(units)] = units
        obs = {
            "sequence": {"units": tuple(units)},
            "stacked": units,
            "items": {
                "units": tuple({"health": u[0, ...], "kind": 1 + int(u[1]) % 3} for u in units)
            },
            "padded": {"units": rows, "present": present.astype(np.int8)},
            "column": np.column_stack([rows, present]).astype(np.float32),
        }[self.form]
        return obs, {"action_mask": present}


class Caster(gymnasium.Env):
    """Skill 0 takes no target. The others pay on the target that `cue` shows, where it is legal."""

    action_space = Dict(skill=Discrete(3), target=Discrete(5))

    def __init__(self, where="info"):
        self.where = where
        parts = {"cue": Discrete(5), "secret": Box(-9, 9, (2,))}
        if where == "observation":  # in another order than the action's
            masks = [("target", MultiBinary((3, 5))), ("skill", MultiBinary(3))]
            parts["action_mask"] = Dict(masks)
        self.observation_space = Dict(parts)
        if where == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.deal()

    def step(self, action):
        require_legal(self.mask, action)
        self.steps += 1
        hit, cost = float(action["skill"] and action["target"] == self.cue), -0.25
        obs, info = self.deal()
        return obs, hit + cost, False, self.steps == 5, info | {"hit": hit, "cost": cost}

    def deal(self):
        table = self.np_random.integers(2, size=(3, 5), dtype=np.int8)
        table[0] = 0
        self.mask = {"skill": np.int8([1, *table[1:].any(1)]), "target": table}
        self.cue = int(self.np_random.integers(5))
        obs = {"cue": self.cue, "secret": self.np_random.normal(size=2).astype(np.float32)}
        if self.where == "observation":
            obs["action_mask"] = self.mask
        return obs, {"action_mask": self.mask} if self.where == "info" else {}


def require_legal(mask, action):
    row = mask["target"][action["skill"]]
    assert mask["skill"][action["skill"]]
    assert row[action["target"]] if row.any() else action["target"] == 0


class Kings(gymnasium.Env):
    """Honor of Kings' heads and its mask of 172. A button pays if all that it uses is as shown."""

    SIZES = (12, 16, 16, 16, 16, 8)
    action_space = MultiDiscrete(SIZES)
    observation_space = MultiDiscrete([12, 4, 4])
    # Of the heads after the button: none, a move, or an aim with a target, or only a target.
    USES = np.array([[0, 0, 0, 0, 0], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1], [0, 0, 0, 0, 1]] * 3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers([12, 4, 4])
        button, amount, target = self.shown
        self.best = np.array([button, *[amount] * 4, target]) * [1, *self.USES[button]]
        self.flat = self.np_random.random(172) < 0.6
        self.flat[np.add([0, 12, 28, 44, 60], [button, *[amount] * 4])] = True
        self.flat[76 + target :: 8] = True
        return self.shown, {"action_mask": self.reshaped(self.flat)}

    def reshaped(self, legal):
        """All the glue that such an env needs."""
        button, *axes, targets = np.split(legal, [12, 28, 44, 60, 76])
        tables = [*axes, targets.reshape(12, 8)]
        return button, *(self.USES[:, [n]] * table for n, table in enumerate(tables))

    def step(self, action):
        buttons, *tables = self.reshaped(self.flat)
        assert buttons[action[0]]
        for value, table in zip(action[1:], tables, strict=True):
            assert table[action[0], value] if table[action[0]].any() else value == 0
        reward = float(action[0] == self.best[0]) * np.mean(action == self.best)
        return self.shown, reward, True, False, {}
