"""What a run borrows from its process, it gives back."""

import contextlib
import sys
import time

import psutil
import pytest
import torch

from rlcore.runs import spinning
from rlcore.runs.process import current_device


def test_cudnn_is_deterministic_while_a_run_on_cuda_lasts(monkeypatch):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(cudnn, "benchmark", True)
    with pytest.raises(KeyError), current_device("cuda"):
        assert cudnn.deterministic and not cudnn.benchmark
        raise KeyError
    assert cudnn.benchmark and not cudnn.deterministic
    with current_device("cpu:0"):
        assert cudnn.benchmark and not cudnn.deterministic


@pytest.mark.skipif(sys.platform != "linux", reason="only there does PyTorch use GNU OpenMP")
@pytest.mark.parametrize("busy", [True, False])
def test_idle_threads_stop_spinning_while_the_machine_is_busy(monkeypatch, busy):
    """GNU OpenMP spins briefly while it has more threads than there are cores."""
    monkeypatch.setattr(spinning, "SECONDS_TO_LOOK", 0.01)
    monkeypatch.setattr(spinning, "_seconds_waited", time.monotonic if busy else lambda: 0.0)
    process = psutil.Process()
    before = {thread.id for thread in process.threads()}

    def has_more_threads_than_cores():
        new = {thread.id for thread in process.threads()} - before
        return len(new) > 1 + len(process.cpu_affinity())

    with spinning.giving_way(2):
        deadline = time.monotonic() + (10 if busy else 0.1)
        while not has_more_threads_than_cores() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert has_more_threads_than_cores() == busy
