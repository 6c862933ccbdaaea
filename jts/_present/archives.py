"""Archives of arrays on disk: reading that notices damage, and replacing that keeps permissions."""

import contextlib
import functools
import io
import os
import secrets
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

# zipfile raises RuntimeError where a flipped bit makes an entry look encrypted, or of a later version.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def read_arrays(stream: IO[bytes]) -> dict[str, np.ndarray]:
    """The arrays that `np.savez` wrote. Damage raises one of `DAMAGE`.

    `np.load` believes an array's header before the checksum, and skips the checksum if that header asks for
    too few bytes. Here each entry passes its checksum before any of it is interpreted.
    """
    size = stream.seek(0, os.SEEK_END)
    with zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            within = 0 <= entry.header_offset <= size - entry.compress_size
            if not within or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile(f"the directory misdescribes {entry.filename!r}")
        return {name.removesuffix(".npy"): _parse(archive.read(name)) for name in archive.namelist()}


def _parse(content: bytes) -> np.ndarray:
    header = io.BytesIO(content)
    np.lib.format.read_magic(header)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(header)
    values = np.frombuffer(content, dtype, offset=header.tell()).copy()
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
