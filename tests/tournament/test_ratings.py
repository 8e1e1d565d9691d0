import numpy as np
import pytest
from scipy.stats import beta

from rlcore.tournament.ratings import rate


def elo(share):
    return 400 * np.log10(share / (1 - share))


def duel(wins, draws, losses):
    return rate(np.array([[0, wins], [losses, 0]]), np.array([[0, draws], [draws, 0]]), anchor=1)


def test_ten_wins_to_one_is_400_points():
    assert duel(10_000, 0, 1000).rating == pytest.approx([400, 0], abs=0.2)


def test_a_draw_is_half_a_win_and_leaves_less_doubt():
    drawn, decided = duel(50, 100, 50), duel(100, 0, 100)
    assert drawn.rating == pytest.approx([0, 0])
    assert np.ptp(drawn.interval[0]) == pytest.approx(np.ptp(decided.interval[0]) / 2**0.5, rel=0.1)
    assert np.ptp(duel(0, 200, 0).interval[0]) > 0


@pytest.mark.parametrize(("wins", "losses"), [(200, 0), (0, 200), (1, 0), (150, 50), (10**6, 0)])
def test_two_players_get_the_jeffreys_interval_even_after_a_sweep(wins, losses):
    ratings = duel(wins, 0, losses)
    exact = elo(beta.ppf([0.025, 0.975], wins + 0.5, losses + 0.5))
    assert ratings.interval[0] == pytest.approx(exact, abs=0.08 * np.ptp(exact))
    assert ratings.interval[0, 0] < ratings.rating[0] < ratings.interval[0, 1]
    assert ratings.bounded[0] == bool(wins and losses)


def test_a_ladder_of_sweeps_is_finite_and_in_order():
    wins = 200 * np.triu(np.ones((8, 8), int), 1)
    ratings = rate(wins, 0 * wins, anchor=3)
    assert np.isfinite(ratings.interval).all()
    assert (np.diff(ratings.rating) < 0).all()
    assert np.flatnonzero(ratings.bounded).tolist() == [3]


def test_a_player_who_wins_everything_does_not_blur_the_others():
    wins = np.array([[0, 200, 200], [0, 0, 150], [0, 50, 0]])
    ratings = rate(wins, 0 * wins, anchor=2)
    assert ratings.bounded.tolist() == [False, True, True]
    assert ratings.interval[1] == pytest.approx(duel(150, 0, 50).interval[0], abs=10)


def test_intervals_hold_the_true_ratings_19_times_in_20():
    truth, rng, held = np.array([0, 100, 450, -300]), np.random.default_rng(0), []
    share = 1 / (1 + 10 ** ((truth - truth[:, None]) / 400))
    for seed in range(60):
        upper = np.triu(rng.binomial(100, share), 1)
        wins = upper + np.tril(100 - upper.T, -1)
        low, high = rate(wins, 0 * wins, 0, seed).interval.T
        held += list((low <= truth) & (truth <= high))[1:]
    assert 0.9 <= np.mean(held) < 1
