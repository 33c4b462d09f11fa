"""The workers of a fault run, and the disk that they share."""

import shutil
from contextlib import contextmanager
from threading import Lock

from tests.services import children
from tests.worker.harness import eventually

PATIENCE = 180  # seconds


class Slot:
    """One host: a data folder, and the worker that runs on it now."""

    def __init__(self, deployment, number, launcher):
        self._deployment, self._launcher = deployment, launcher
        self._data = f"disk/host-{number}"
        self.folder, self.backup = deployment.folder / self._data, deployment.folder / f"backup-{number}"
        self.lock = Lock()
        self.worker = None

    def __str__(self):
        return self.worker.log_file.name

    @property
    def worker_id(self):
        (identity,) = self.folder.glob("*/worker-0/id")
        return identity.read_text()

    def start(self):
        self.worker = self._deployment.start(data=self._data, launcher=self._launcher)
        return self.worker

    def kill(self):
        assert self.worker.process.poll() is None, f"{self} had ended by itself"
        self.worker.kill()

    def wipe(self):
        shutil.rmtree(self.folder)

    def wait_for(self, text, times=1):
        def has_said_it():
            if self.worker.process.poll() is not None and self.worker.log.count(text) < times:
                raise RuntimeError(f"{self} has ended by itself")
            assert self.worker.log.count(text) >= times, f"{self} has not said {text!r}"
            return True

        eventually(has_said_it, PATIENCE)


class Disk:
    """A tmpfs that can be made full, where mounting is allowed; else a plain folder."""

    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        self.folder.mkdir()
        self.is_mounted = self._mount("-t", "tmpfs", "-o", "size=2g", "tmpfs")
        return self

    def __exit__(self, *_):
        if self.is_mounted:
            children.run(["umount", "--lazy", self.folder], check=True)

    @contextmanager
    def full(self):
        eventually(lambda: self._mount("-o", f"remount,size={shutil.disk_usage(self.folder).used}"))
        try:
            yield
        finally:
            assert self._mount("-o", "remount,size=2g")

    def _mount(self, *arguments):
        return children.run(["mount", *arguments, self.folder]).returncode == 0
