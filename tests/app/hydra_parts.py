"""What a user of Hydra might bring: a callback, a sweeper, and an env that tells where it is."""

import os
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.plugins.sweeper import Sweeper

from tests.sweeps.toys import Fragile

SEEN = []


class Witness(Fragile):
    def __init__(self, note=None):
        super().__init__()
        SEEN.append({"cwd": Path.cwd(), "variable": os.environ.get("WITNESS"), "note": note})


class Recorder(Callback):
    def on_job_start(self, config, **_):
        SEEN.append(("start", config.seed))

    def on_job_end(self, config, job_return, **_):
        SEEN.append(("end", job_return.status.name))


class Halving(Sweeper):
    """Tries an interval's ends and then its middle, and notes the scores."""

    __module__ = "hydra_plugins.tests"

    def setup(self, *, hydra_context, task_function, config):
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context, task_function, config
        )

    def sweep(self, arguments):
        fixed = [argument for argument in arguments if "interval" not in argument]
        jobs = self.launcher.launch([[*fixed, f"gamma={g}"] for g in (0.2, 0.6, 0.4)], 0)
        SEEN.append([job.return_value for job in jobs])
