"""The few things done to a folder, each in a way that survives a crash."""

import ctypes
import errno
import os
import secrets
from pathlib import Path

MARK = ".streams-folder"
AT_FDCWD, RENAME_NOREPLACE = -100, 1
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


def write_at(file: Path, offset: int, content: bytes) -> None:
    """Writes durably. Only a write at the start creates the file, and none shortens it."""
    with file.open("r+b" if offset else "xb") as stream:
        stream.seek(offset)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def rename_if_free(old: Path, new: Path) -> bool:
    """Atomic, unlike link and unlink: the old name is gone exactly when the new one has been given."""
    if _renameat2:
        if _renameat2(AT_FDCWD, bytes(old), AT_FDCWD, bytes(new), RENAME_NOREPLACE) == 0:
            return True
        if ctypes.get_errno() == errno.EEXIST:
            return False
    if os.path.lexists(new):  # NFS and macOS lack that call
        return False
    old.rename(new)
    return True


def mark_of(folder: Path) -> str | None:
    """The folder's identity, which is the same on every host that shares it."""
    try:
        return (folder / MARK).read_text(errors="replace").strip()
    except FileNotFoundError:
        return None


def prepare(folder: Path) -> str:
    """Creates the folder and its mark if need be, and returns the mark."""
    while (mark := mark_of(folder)) is None:
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f"{MARK}.{secrets.token_hex(8)}"
        try:
            write_at(draft, 0, secrets.token_hex(8).encode())
            rename_if_free(draft, folder / MARK)
        finally:
            draft.unlink(missing_ok=True)
    return mark
