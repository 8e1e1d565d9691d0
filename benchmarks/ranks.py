"""Starts a command as several ranks on this machine, as torchrun would, but on loopback alone."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from torch.distributed import TCPStore


@contextlib.contextmanager
def launched(count: int, arguments: list[Any], **options: Any) -> Iterator[list[subprocess.Popen]]:
    """The Python processes, by rank. Any that outlive the block are killed."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = TCPStore(
        "127.0.0.1", port, None, True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": store.port,
        "WORLD_SIZE": count,
        "LOCAL_WORLD_SIZE": count,
        "TORCHELASTIC_USE_AGENT_STORE": True,
        "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1],  # loopback comes first
        "NCCL_SOCKET_IFNAME": socket.if_nameindex()[0][1],
        "OMP_NUM_THREADS": 1,
    }
    processes: list[subprocess.Popen] = []
    try:
        for rank in range(count):
            own = shared | {"RANK": rank, "LOCAL_RANK": rank}
            variables = os.environ | {name: str(value) for name, value in own.items()}
            command = [sys.executable, *map(str, arguments)]
            processes.append(subprocess.Popen(command, env=variables, **options))
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
