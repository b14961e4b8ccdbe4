"""The one reader of `.npz` and `.npy` files.

It runs no pickle, and allocates nothing before it knows the size.
"""

import io
import math
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from rt_sonar.errors import InputError
from rt_sonar.formats.opening import name_of, reading

MAX_BYTES = 4 * 2**30
MAX_ARRAYS = 1000
MAX_HEADER_BYTES = 2**14


def read_arrays(
    path: Path, max_bytes: int = MAX_BYTES, keys: frozenset[str] | None = None
) -> dict[str, np.ndarray]:
    """The file's arrays, or only those in `keys`, which may hold `max_bytes` together once unpacked."""
    name = name_of(path)
    with reading(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = {
                    key: member
                    for member in archive.namelist()
                    if (key := member.removesuffix(".npy")) != member and (keys is None or key in keys)
                }
                if len(members) > MAX_ARRAYS:
                    raise InputError(f"{name}: holds more than {MAX_ARRAYS} arrays: save only those needed")
                size = sum(_size(archive, member, name) for member in members.values())
                if size > max_bytes:
                    raise InputError(
                        f"{name}: unpacks to {size / 2**20:,.0f} MiB, over the limit of "
                        f"{max_bytes / 2**20:,.0f} MiB: use smaller files"
                    )
                return {key: _array(archive, member) for key, member in members.items()}
        except InputError:
            raise
        except MemoryError:
            raise InputError(f"{name}: does not fit in memory: use smaller files") from None
        except Exception as error:  # zipfile, zlib and numpy raise a dozen kinds between them
            raise InputError(
                f"{name}: is damaged, or is not an .npz file: copy it again, or save it with numpy.savez"
            ) from error


def array_names(path: Path) -> list[str]:
    """The keys of an `.npz` file. Raises OSError or BadZipFile."""
    with zipfile.ZipFile(path) as archive:
        return [member.removesuffix(".npy") for member in archive.namelist()]


def read_array(path: Path, key: str) -> np.ndarray:
    """The array in an `.npy` file, which messages call `key`."""
    name = name_of(path)
    with reading(path) as file:
        try:
            if _size_asked(file.read(MAX_HEADER_BYTES), path.stat().st_size, name, key) > MAX_BYTES:
                raise MemoryError
            file.seek(0)
            array: np.ndarray = npy.read_array(file, allow_pickle=False)
        except InputError:
            raise
        except MemoryError:
            raise InputError(f"{name}: does not fit in memory: use smaller files") from None
        except Exception as error:  # numpy's parser of headers raises half a dozen kinds
            raise InputError(
                f"{name}: is damaged, or is not an .npy file: copy it again, or save it with numpy.save"
            ) from error
    return array


def _size(archive: zipfile.ZipFile, member: str, name: str) -> int:
    """The bytes that a member's header asks for."""
    entry = archive.getinfo(member)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("zipfile unpacks other methods without a bound")
    with archive.open(member) as stream:
        return _size_asked(stream.read(MAX_HEADER_BYTES), entry.file_size, name, member.removesuffix(".npy"))


def _size_asked(opening: bytes, stored_bytes: int, name: str, key: str) -> int:
    header = io.BytesIO(opening)
    first_version = npy.read_magic(header) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(header)
    if dtype.hasobject:
        raise InputError(
            f"{name}: {key!r} holds Python objects, which are unsafe to load: save it as numbers, in rows of "
            "one length, or as text with .astype(str)"
        )
    size = math.prod(shape) * max(dtype.itemsize, 1)
    if min(shape, default=0) < 0 or size > stored_bytes:
        raise ValueError("the header asks for more than is stored")
    return size


def _array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    with archive.open(member) as stream:
        array: np.ndarray = npy.read_array(stream, allow_pickle=False)
        if stream.read(1):  # the checksum is only compared at the end
            raise ValueError("more is stored than the header asks for")
    return array
