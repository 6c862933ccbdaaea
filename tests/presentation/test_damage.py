"""Damaged files are refused, and saving again keeps a file's permissions."""

import io
import os
import stat
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jts
from jts._present import archives

FIXTURE = Path(__file__).with_name("format_2") / "var.jts"
posix = pytest.mark.skipif(os.name != "posix", reason="Modes and groups belong to POSIX.")


def as_bytes(fit):
    jts.save(file := io.BytesIO(), fit)
    return file.getvalue()


def flipped(content, bit):
    damaged = bytearray(content)
    damaged[bit // 8] ^= 1 << bit % 8
    return damaged


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_no_flipped_bit_changes_an_array_or_allocates_by_a_false_size(tmp_path):
    # The array is longer than zipfile's buffer, within which a short read would still meet the checksum.
    values = np.arange(1200.0).reshape(40, 30)
    np.savez(file := io.BytesIO(), x=values)
    whole, refused = file.getvalue(), 0
    first = whole.index(values.tobytes())
    bits = [*range(8 * first + 8), *range(8 * (first + values.nbytes), 8 * len(whole))]
    tracemalloc.start()
    try:
        with (tmp_path / "arrays").open("w+b") as stream:
            for bit in bits:
                stream.seek(0)
                stream.write(flipped(whole, bit))
                try:
                    assert_array_equal(archives.read_arrays(stream)["x"], values, strict=True)
                except (*archives.DAMAGE, KeyError):
                    refused += 1
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
    assert refused > len(bits) / 2


def test_a_damaged_fit_is_refused_or_right():
    fit, rng = jts.load(FIXTURE), np.random.default_rng(0)
    whole = as_bytes(fit)
    for bit in rng.integers(8 * len(whole), size=150):
        try:
            loaded = jts.load(io.BytesIO(flipped(whole, bit)))
        except ValueError:
            continue
        assert as_bytes(loaded) == whole
    for length in *rng.integers(len(whole), size=50), len(whole) - 1:
        with pytest.raises(ValueError, match="truncated or damaged"):
            jts.load(io.BytesIO(whole[:length]))


def test_a_false_shape_with_a_true_checksum_is_refused():
    np.lib.format.write_array_header_1_0(
        entry := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("header.npy", entry.getvalue() + bytes(8))
    with pytest.raises(ValueError, match="truncated or damaged"):
        jts.load(file)


@pytest.mark.parametrize(
    "array", [np.ones((2, 0)), np.array(3), np.arange(6.0).reshape(2, 3).T, np.array(["2020"], "M8[ns]")]
)
def test_arrays_come_back_whole_and_writable(array):
    np.savez(file := io.BytesIO(), x=array)
    assert_array_equal(read := archives.read_arrays(file)["x"], array, strict=True)
    assert read.flags.writeable


@posix
@pytest.mark.parametrize("wanted", [0o600, 0o400, 0o640, 0o666])
def test_saving_again_keeps_the_mode(wanted, tmp_path, monkeypatch):
    def noting_the_mode(*args, real=os.open, **options):
        descriptor = real(*args, **options)
        at_birth.append(os.fstat(descriptor).st_mode)
        return descriptor

    fit, at_birth = jts.load(FIXTURE), []
    jts.save(path := tmp_path / "fit", fit)
    (ordinary := tmp_path / "ordinary").touch()
    assert mode(path) == mode(ordinary)
    path.chmod(wanted)
    os.utime(path, (0, 0))
    (link := tmp_path / "link").symlink_to(path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", noting_the_mode)
        jts.save(link, fit)
    assert mode(path) == wanted
    assert link.is_symlink()
    assert path.stat().st_mtime > 0
    assert [each & 0o077 for each in at_birth] == [0]
