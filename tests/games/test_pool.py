import numpy as np

from rlcore.games import Opponent, Player, RandomPlayer
from rlcore.games.pool import Pool
from rlcore.interfaces import ActionLayout
from rlcore.native.random import streams

NOBODY = np.zeros(0, int), np.zeros(0)


class Counter(Player):
    """Stands in for a learner: every action is the number of updates that it has had."""

    updates = 0

    def choose(self, obs, mask, rng, greedy, memory):
        return np.full((len(obs), 1), self.updates)


class Tally(Player):
    """A recurrent player, whose action is how many moves it remembers making."""

    def new_memory(self, count):
        return np.zeros((count, 1), np.float32)

    def choose(self, obs, mask, rng, greedy, memory):
        memory += 1
        return memory


def moves(opponent, asked=None):
    count = len(opponent.memory)
    out, asked = np.zeros((count, 1)), np.ones(count, bool) if asked is None else np.array(asked)
    opponent.choose(*[np.zeros(count)] * 3, asked, out)
    return out[:, 0]


def pool_of(num_envs, size, tables):
    learner = Counter()
    pool = Pool(num_envs, learner, size, snapshot_steps=num_envs, tables=tables)
    pool.reset(0)
    return pool, learner


def test_versions_stay_frozen_and_the_first_table_plays_the_newest():
    pool, learner = pool_of(5, size=10, tables=2)
    for update in range(1, 6):
        learner.updates = update
        assert moves(pool).max() == update - 1
        pool.record(*NOBODY)
        assert moves(pool)[:3].tolist() == [update] * 3
    assert [version.updates for version in pool.versions] == list(range(6))


def test_the_version_that_still_wins_is_kept_and_played_most():
    pool, learner = pool_of(200, size=5, tables=200)
    for update in range(1, 30):
        learner.updates = update
        pool.record(np.arange(200), (moves(pool) != 2).astype(float))
    assert len(pool.versions) == 5
    assert np.mean(moves(pool) == 2) > 0.5


def test_memory_advances_only_on_a_move_and_is_cleared_when_a_match_ends():
    opponent = Opponent(4, [Tally(), Tally()], greedy=False)
    moves(opponent)
    moves(opponent, [True, False, False, True])
    opponent.record(np.array([3]), np.array([1.0]))
    assert moves(opponent).tolist() == [3, 2, 2, 1]


def test_the_random_player_is_uniform_over_what_is_legal():
    count = 3000
    mask = np.tile([True, False, True, True, False, True], (count, 1))
    player = RandomPlayer(ActionLayout((4, 2), continuous=1))
    first, second, real = player.choose(mask, mask, streams(0, count), True).T
    assert np.allclose(np.bincount(first.astype(int)) / count, [1 / 3, 0, 1 / 3, 1 / 3], atol=0.03)
    assert (second == 1).all()
    assert -1 <= real.min() < -0.99 and 0.99 < real.max() <= 1


def test_more_players_than_envs_take_turns():
    players = [Counter() for _ in range(3)]
    for index, player in enumerate(players):
        player.updates = index
    opponent, met = Opponent(1, players, greedy=False), []
    for _ in range(4):
        met += moves(opponent).tolist()
        opponent.record(np.array([0]), np.array([1.0]))
    assert met == [0, 1, 2, 0]
