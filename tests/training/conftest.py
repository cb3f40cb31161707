import socket
import sys

import pytest


@pytest.fixture
def two_processes(monkeypatch):
    """The start of a command that runs on two CPU processes, which meet on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    return [*launcher, "--master-addr=127.0.0.1", f"--master-port={port}"]
