"""Writing a file whole or not at all."""

import errno
import os
import secrets
import shutil
import stat
from pathlib import Path

from rglm.errors import SaveError

_REMEDIES = {
    # Windows also gives this for a file that another program holds.
    errno.EACCES: "Close the file if it is open in Word or Excel, or choose a folder that you may write to.",
    errno.ENOSPC: "Free some space, or choose another disk.",
}


def write_whole(path: str, content: bytes) -> None:
    """Replace or create the file. Errors name `path` as the user gave it, and leave an old file as it was."""
    if "\0" in path:
        raise SaveError(f"Cannot save {path!r}: a name cannot hold \\0. Write a Windows path as r'...'.")
    target = Path(os.path.realpath(os.path.expanduser(path)))
    try:
        obstacle = _obstacle(target)
        if obstacle is None:
            _replace(target, content)
            return
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Choose another name or folder.")
        obstacle = f"{error.strerror or error}. {remedy}"
    raise SaveError(f"Cannot save '{path}': {obstacle}")


def _obstacle(target: Path) -> str | None:
    if not target.parent.is_dir():
        return f"create the folder '{target.parent}' first."
    if not target.exists():
        return None
    if not target.is_file():
        return "that is a folder or a device. Choose another name."
    # Renaming over a file asks only for the folder's permission, and an administrator has access to anything.
    is_marked_writable = target.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    if not (is_marked_writable and os.access(target, os.W_OK)):
        return "the file is read-only. Make it writable, or choose another name."
    return None


def _replace(target: Path, content: bytes) -> None:
    # An ordinary file beside the target gets the folder's permissions, which tempfile's would not.
    draft = target.with_name(f".rglm-{secrets.token_hex(6)}.tmp")
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_bytes(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
