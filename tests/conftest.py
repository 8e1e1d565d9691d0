import gc
import os
import sys

import pytest
import torch
from hypothesis import HealthCheck, settings

from rlcore.runs.parts import Parts
from tests.helpers import config_of

# Tests run side by side, a core each.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would search all that has been imported
    gc.set_threshold(50_000, 10, 50)  # recordings make many objects, and little garbage


_permanent_modules = set()


@pytest.fixture(autouse=True)
def forget_temporary_modules(tmp_path_factory):
    """A run puts its working directory on `sys.path`, which the next test must not inherit."""
    yield
    temporary = str(tmp_path_factory.getbasetemp())
    for name in sys.modules.keys() - _permanent_modules:
        if temporary in repr(getattr(sys.modules[name], "__spec__", None)):
            del sys.modules[name]
        else:
            _permanent_modules.add(name)
    sys.path[:] = [folder for folder in sys.path if not folder.startswith(temporary)]


@pytest.fixture
def build():
    """Builds a run's parts from overrides, without training or writing anything."""
    runs = []

    def build_run(*overrides, factory=None):
        runs.append(Parts(config_of(*overrides, *(["env=gym"] if factory else [])), factory))
        return runs[-1]

    yield build_run
    for run in reversed(runs):
        run.close()
