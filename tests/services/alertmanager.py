"""Prometheus Alertmanager, from the system's packages. It holds alerts and notifies nobody."""

import shutil

from tests.services.install import program
from tests.services.process import Process, Server, free_port, is_listening


class Alertmanager(Server):
    def __init__(self) -> None:
        self._port = free_port()
        self.address = f"http://127.0.0.1:{self._port}"

    def start(self) -> None:
        command = [
            shutil.which("alertmanager") or program("prometheus-alertmanager"),
            "--config.file=config.yml",
            "--storage.path=data",
            f"--web.listen-address=127.0.0.1:{self._port}",
            "--cluster.listen-address=",  # Turns off gossip, which listens on every interface.
        ]
        self._process = Process(command, self.folder / "log", cwd=self.folder)
        self._process.wait_until(lambda: is_listening(self._port))

    def _set_up(self) -> None:
        (self.folder / "config.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
