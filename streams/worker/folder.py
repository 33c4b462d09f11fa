"""A worker's own folder: its identity, and the cache of its tables."""

import fcntl
import shutil
import uuid
from itertools import count
from pathlib import Path as File

from streams.state.disk import Disk

CACHE_VERSION = 1


class Folder:
    """Takes the first numbered folder that no running worker has locked, so workers can share a data directory."""

    def __init__(self, data_dir: File, pipeline: str) -> None:
        for self.number in count():
            self.path = data_dir / pipeline / f"worker-{self.number}"
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (self.path / "id").open("a+")
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                self._lock.close()
        self._lock.seek(0)
        if not (identity := self._lock.read().strip()):
            self._lock.write(identity := uuid.uuid4().hex)
            self._lock.flush()
        self.worker_id = f"{pipeline}-{identity}"
        """The transactional id. A restart with the same one ends the last run's open transaction at once."""

    def open_disk(self) -> Disk:
        cache = self.path / f"tables-v{CACHE_VERSION}"
        try:
            return Disk(cache)
        except OSError:  # it is only a cache, so a damaged one is restored from the changelogs
            shutil.rmtree(cache, ignore_errors=True)
            return Disk(cache)
