"""PostgreSQL, from the system's packages."""

import secrets
import shutil
import signal
from pathlib import Path

import psycopg

from tests.services.install import Unavailable
from tests.services.process import Process, Server, free_port, run, unprivileged


def _programs() -> Path:
    # Debian keeps the server's programs off the PATH.
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        raise Unavailable("PostgreSQL's server is not installed (Debian's package: postgresql)")
    return Path(initdb).resolve().parent


class Postgres(Server):
    def __init__(self) -> None:
        self._port, self._password = free_port(), secrets.token_hex(12)
        self.address = f"postgresql://streams:{self._password}@127.0.0.1:{self._port}/postgres"

    def start(self) -> None:
        command = [_programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", "", "-F"]
        self._process = Process(command, self.folder / "log", **unprivileged(self.folder))
        self._process.wait_until(self._is_ready)

    def stop(self) -> None:
        self._end(signal.SIGINT)  # SIGTERM would wait for clients to leave.

    def kill(self) -> None:
        self._end(signal.SIGQUIT)  # SIGKILL would leak shared memory.

    def _set_up(self) -> None:
        (self.folder / "password").write_text(self._password)
        options = "-D data -U streams --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync"
        run(_programs() / "initdb", *options.split(), **unprivileged(self.folder))

    def _is_ready(self) -> bool:
        try:
            psycopg.connect(self.address).close()
        except psycopg.OperationalError:
            return False
        return True
