"""File names that users give, and writing to them without loss."""

import os
import stat
import uuid
from pathlib import Path

from choicekit.errors import ChoiceKitError

FileName = str | os.PathLike[str]


def to_path(name: FileName) -> Path:
    """A name as a path. A leading ~ is the home folder only where it can be, since a file may be called ~prices.csv."""
    if not isinstance(name, str | os.PathLike):
        raise ChoiceKitError(f"A file's name is needed here, not {type(name).__name__}.")
    if "\0" in os.fspath(name):
        raise ChoiceKitError(f"{name!r} cannot be a file's name.")
    return Path(os.path.expanduser(name))


def _cannot_write(path: Path, reason: str | None) -> ChoiceKitError:
    return ChoiceKitError(f"Cannot write '{path}': {reason}. Check the name, the folder and their permissions.")


def check_writable(path: Path) -> None:
    """Refuse a missing folder, and a file that is protected: replacing it would get round the protection."""
    try:
        if not path.parent.is_dir():
            raise _cannot_write(path, f"there is no folder '{path.parent}'")
        if path.is_dir():
            raise _cannot_write(path, "it is a folder")
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise _cannot_write(path, "it is write-protected")
    except OSError as error:
        raise _cannot_write(path, error.strerror) from error


def write_file(name: FileName, content: bytes) -> None:
    """Replace a file in one step, so that a failure leaves the old one whole. A pipe or a device is written to."""
    path = to_path(name)
    check_writable(path)
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise _cannot_write(path, error.strerror) from error


def _replace(target: Path, content: bytes) -> None:
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
