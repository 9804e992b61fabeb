"""Writing a file so that a reader finds the earlier one or the new one, never a part."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def write_atomically(path: str | os.PathLike, chunks: Iterable[Any]) -> None:
    """Write buffers beside `path`, and then put them in its place, with its permissions."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"path must name an ordinary file; got {path}.")
    draft = target.with_name(f".skstump-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
