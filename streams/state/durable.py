"""Makes files outlast a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    """Writes a file's content, or a folder's new and changed names, through to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
