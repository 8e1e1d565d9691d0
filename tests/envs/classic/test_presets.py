import math

import pytest

from benchmarks.scores import rows
from rlcore.app.config.compose import compose_config


@pytest.mark.parametrize("row", [row for row in rows() if row.budget], ids=lambda row: row.command)
def test_a_preset_stays_within_the_published_steps(row):
    config = compose_config(row.command.split())
    envs = config["num_envs"]  # all of them take the last step
    assert math.ceil(config["total_steps"] / envs) * envs <= row.budget
