"""Writing a file, or several, so that a failure leaves nothing half done."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from recbole_rmcen.core.errors import UserError

Arrays = dict[str, np.ndarray]


def write_whole(path: Path, content: bytes | Arrays) -> None:
    """Whatever happens, the file holds all of its old content or all of the new.

    Args:
        path: The file. Its folder must exist.
        content: Bytes, or arrays for a safetensors file, which are written with no copy in memory.

    Example:
        write_whole(folder / "weights.safetensors", {"bias": np.zeros(3)})
    """
    partial = partial_path(path)
    try:
        if isinstance(content, bytes):
            partial.write_bytes(content)
        else:
            safetensors.numpy.save_file(contiguous(content), partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, SafetensorError) as error:
        raise UserError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from error
    finally:
        partial.unlink(missing_ok=True)


def partial_path(path: Path) -> Path:
    """What a process that is killed in `write_whole` leaves behind."""
    return path.with_name(f".{path.name}.partial")


def contiguous(arrays: Arrays) -> Arrays:
    return {key: np.asarray(array, order="C") for key, array in arrays.items()}


@contextmanager
def staged(
    folder: Path, remedy: str = "choose another --out", allow_equal: bool = False
) -> Iterator[Path]:
    """Files that appear in `folder` all or not at all, and overwrite nothing.

    A new or empty folder gets them in one rename.

    Args:
        folder: It is made if need be, with its parents.
        remedy: What the error suggests, besides removing it, for a file that exists.
        allow_equal: Whether a file that exists with the same content is no error.

    Yields:
        The scratch folder to write in.

    Example:
        with staged(Path("vectors")) as scratch:
            np.save(scratch / "items.npy", items)
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder. Remove it, or {remedy}.")
    real = folder.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    at_once = not real.exists() or _is_replaceable(real)
    beside = real.parent if at_once else real
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=beside) as private:
        # A temporary folder is its owner's alone, and one made inside it is not.
        (scratch := Path(private, "files")).mkdir()
        yield scratch
        new = []
        for written in sorted(scratch.iterdir()):
            target = folder / written.name
            if not os.path.lexists(target):
                new.append(written)
            elif not (allow_equal and filecmp.cmp(target, written, shallow=False)):
                how = "exists and differs" if allow_equal else "exists"
                raise UserError(f"{target} {how}. Remove it, or {remedy}.")
        if at_once and real.exists() and _is_replaceable(real):
            shutil.copymode(real, scratch)
            real.rmdir()  # Windows renames onto no folder, even an empty one.
        if not real.exists():
            scratch.rename(real)
            return
        with ExitStack() as undo:
            for written in new:
                undo.callback(written.rename(real / written.name).rename, written)
            undo.pop_all()


def _is_replaceable(folder: Path) -> bool:
    """An empty folder is, unless it is a mount, the working folder or not ours to remove."""
    is_fixed = os.path.ismount(folder) or folder == Path.cwd()
    is_ours = os.access(folder.parent, os.W_OK) and (
        not hasattr(os, "getuid") or folder.stat().st_uid == os.getuid()
    )
    return is_ours and not is_fixed and not any(folder.iterdir())
