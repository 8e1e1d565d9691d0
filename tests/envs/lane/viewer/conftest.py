import json
import re
from types import SimpleNamespace

import pytest

from rlcore import play_episode
from rlcore.envs.lane.viewer import moments
from rlcore.envs.lane.viewer.page import replay_page
from tests.helpers import train

BRIEF = "total_steps=64 num_envs=2 algo.rollout_steps=32 compiled=false gamma=0.5"


@pytest.fixture(scope="package")
def make_replay(tmp_path_factory):
    """Barely trains a run, and writes its replay with the fewest futures."""

    def make(*overrides, name="run", **env_changes):
        run = tmp_path_factory.mktemp("replay") / name
        train(run, BRIEF, "eval.episodes=1 eval.greedy=true", *overrides)
        file = run.parent / "match.html"
        episode = play_episode(run, 0, False, **env_changes)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(moments, "STEP_BUDGET", 0)
            file.write_text(replay_page(episode), "utf-8")
        data = json.loads(re.search('id="data">(.*?)</script>', file.read_text("utf-8"))[1])
        return SimpleNamespace(run=run, file=file, data=data, episode=episode)

    return make


@pytest.fixture(scope="package")
def policy(make_replay):
    keys = "env.side=red algo.value_terms=[kill,hp]"
    return make_replay(keys, name="<b>гонка & \"x'<!--<script>", reward={"hp": 0.5})


@pytest.fixture(scope="package")
def dqn(make_replay, policy):
    """With Munchausen targets, as in lane's preset, against a saved agent."""
    keys = "algo=dqn algo.learning_starts=0 algo.temperature=0.08"
    return make_replay(keys, "env.side=blue", opponent=str(policy.run))
