"""Refuses a GPU that is not there, before any run starts."""

import importlib.util
import runpy
from pathlib import Path

from rlcore.errors import RlcoreError


def check_device(device: str) -> None:
    if not device.startswith("cuda"):
        return
    # Importing PyTorch takes seconds, and the file that describes its build takes none.
    spec = importlib.util.find_spec("torch")
    build = runpy.run_path(str(Path(str(spec and spec.origin)).with_name("version.py")))
    if not (build.get("cuda") or build.get("hip")):
        raise RlcoreError(f"device={device} needs a GPU, and this PyTorch is built without CUDA.")
    import torch

    count = torch.cuda.device_count()
    if int(device.partition(":")[2] or 0) >= count:
        raise RlcoreError(f"device={device} is not available: PyTorch finds {count} CUDA GPUs.")
