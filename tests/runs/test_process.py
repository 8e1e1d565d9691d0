"""What a run borrows from its process, it gives back."""

import contextlib

import pytest
import torch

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
