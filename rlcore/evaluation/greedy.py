"""Finds out whether a policy scores better by sampling its actions, as when a greedy one loops."""

from collections.abc import Callable

import numpy as np

from rlcore.evaluation.episodes import Evaluation
from rlcore.evaluation.intervals import mean_interval

FIRST_ROUND = 32
MOST_EPISODES = 128  # of each kind


def greedy_trial(
    play: Callable[[int, int, bool], Evaluation], episodes: int
) -> tuple[bool, dict[str, float]]:
    """True unless sampling is clearly better, and the mean returns that show it.

    `play(round, episodes, greedy)` should start both kinds from the same seed. More rounds are
    played, up to `episodes` of each kind, only while sampling leads but not clearly.
    """
    most = min(episodes, MOST_EPISODES)
    returns = np.zeros((0, 2))  # greedy, sampled
    while True:
        done = len(returns)
        count = min(max(done, FIRST_ROUND), most - done)
        pair = [play(done, count, greedy).returns for greedy in (True, False)]
        played = min(map(len, pair))
        returns = np.vstack([returns, np.column_stack([kind[:played] for kind in pair])])
        gains = returns[:, 1] - returns[:, 0]
        # A greedy policy that never ends an episode leaves too few to test, and needs no test.
        endless = played < count
        interval = (gains.mean(),) if endless else mean_interval(gains) or (0.0,)
        if interval[0] > 0 or gains.mean() <= 0 or endless or len(returns) >= most:
            greedy, sampled = returns.mean(0).tolist()
            means = {"episodes": len(returns), "greedy": greedy, "sampled": sampled}
            return not interval[0] > 0, means
