"""What all servers share: a scratch folder, free ports, and a process that is started, awaited and ended."""

import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from tests.services import children
from tests.services.install import cache

# Test servers are short-lived and mostly idle, so optimised code and parallel collection never repay their CPU.
LIGHT_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m", "-Xmx1g")
PATIENCE_SECONDS = 180

# Below the ports that the kernel gives to outgoing connections, so that none takes the port of a stopped server.
_ports = iter(random.SystemRandom().sample(range(10_000, 29_000), k=19_000))
_claims: list[socket.socket] = []


def free_port(count: int = 1) -> int:
    """The first of `count` free ports in a row. No other test process is given them, even while nothing listens."""
    for first in _ports:
        with suppress(OSError):
            for port in range(first, first + count):
                # Holding the UDP port of the same number claims it, and leaves the TCP port free.
                _claims.append(claim := socket.socket(type=socket.SOCK_DGRAM))
                claim.bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()
            return first
    raise OSError("no loopback port is free")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def unprivileged(folder: Path) -> dict:
    """Arguments for a subprocess that works in `folder` and, like PostgreSQL or Elasticsearch, refuses to be root."""
    if os.getuid() != 0:
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def run(*command: str | Path, **options) -> None:
    result = children.run(command, **options)
    if result.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed: {result.stdout}{result.stderr}")


class Process:
    """A server's process. It stays in the caller's process group, so that Ctrl-C ends it too."""

    def __init__(self, command: list[str | Path], log: Path, **options) -> None:
        self.log = log
        with log.open("ab") as output:
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_ready():
            if self._child.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.log.parent.name} did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.1)

    def end(self, how: signal.Signals) -> None:
        if self._child.poll() is not None:
            return
        # Elasticsearch is the child of a launcher, which cannot pass SIGKILL on.
        launched = psutil.Process(self._child.pid).children(recursive=True) if how == signal.SIGKILL else []
        for child in launched:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(launched, timeout=5)
        self._child.send_signal(how)
        children.finish(self._child, log=self.log)


class Server:
    """Entering sets the server up and starts it; leaving ends it and deletes its data."""

    address: str
    folder: Path
    _process: Process | None = None

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"run-{type(self).__name__.lower()}-", dir=cache()))
        try:
            self._set_up()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _set_up(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        """Starts a stopped or killed server on the same ports and data, and waits until it answers."""
        raise NotImplementedError

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def _end(self, how: signal.Signals) -> None:
        if self._process:
            self._process.end(how)
