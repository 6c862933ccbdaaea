"""Archives of arrays on disk: reading that notices damage, and replacing that keeps permissions."""

import contextlib
import functools
import io
import os
import secrets
import shutil
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

# zipfile raises RuntimeError where a flipped bit makes an entry look encrypted, or of a later version.
DAMAGE = (zipfile.BadZipFile, EOFError, RuntimeError, ValueError)
_PIECE = 1 << 18  # Bytes read at once: more than any array's header, and few enough to stay in cache.


def read_arrays(stream: IO[bytes]) -> dict[str, np.ndarray]:
    """The arrays that `np.savez` wrote. Damage raises one of `DAMAGE`.

    `np.load` believes an array's header before the checksum, and skips the checksum if that header asks for
    too few bytes. Here each entry passes its checksum before any of it is interpreted.
    """
    size = stream.seek(0, os.SEEK_END)
    with zipfile.ZipFile(stream) as archive:
        entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
        for name, entry in entries.items():
            is_plain = entry.compress_type == zipfile.ZIP_STORED and entry.compress_size == entry.file_size
            if not (is_plain and 0 <= entry.header_offset <= size - entry.file_size):
                raise zipfile.BadZipFile(f"the directory misdescribes {name!r}")
        return {name: _parse(_checked_bytes(archive, entry)) for name, entry in entries.items()}


def _checked_bytes(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    content = np.empty(entry.file_size, np.uint8)
    with archive.open(entry) as stream:  # It compares the checksum on reading the last byte.
        for start in range(0, len(content), _PIECE):
            content[start : start + _PIECE] = np.frombuffer(stream.read(_PIECE), np.uint8)
    return content


def _parse(content: np.ndarray) -> np.ndarray:
    header = io.BytesIO(content[:_PIECE].tobytes())
    np.lib.format.read_magic(header)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(header)
    values = np.frombuffer(content.data, dtype, offset=header.tell())
    return values.reshape(shape, order="F" if by_columns else "C")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path`, and its permissions, once it is wholly written."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    replaces = path.exists()
    # Whoever opens a file keeps access to it, so a replacement is private from its first moment.
    opener = functools.partial(os.open, mode=0o600 if replaces else 0o666)
    try:
        with open(partial, "xb", opener=opener) as stream:
            if replaces:
                _copy_permissions(path, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(source: Path, target: Path) -> None:
    wanted, present = source.stat(), target.stat()
    if wanted.st_uid != present.st_uid:
        with contextlib.suppress(OSError):  # Only a superuser may give a file away.
            os.chown(target, wanted.st_uid, -1)
    if wanted.st_gid != present.st_gid:
        try:
            os.chown(target, -1, wanted.st_gid)
        except OSError:  # The rights of one group must not pass to another.
            target.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)
            return
    shutil.copystat(source, target)
