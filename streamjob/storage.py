"""Named arrays in a file: the one format of checkpoints and saved models. Nothing is pickled.

The file is a zip archive, so each member has a CRC. `header.json` has the format's version, the caller's
facts and each array's type and length. Each other member is an array's bytes in zstd.
"""

import io
import json
import os
import posixpath
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from streamjob.engine.state import Array
from streamjob.errors import UserError

VERSION = 1


class DamagedError(UserError):
    """The file is torn, corrupt, or not one of ours."""


def write_arrays(file: IO[bytes], facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    layout = {name: [np.lib.format.dtype_to_descr(array.dtype), len(array)] for name, array in arrays.items()}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("header.json", json.dumps({"version": VERSION, "facts": facts, "arrays": layout}))
        for name, array in arrays.items():
            archive.writestr(name, pa.compress(array.view(np.uint8), "zstd"))


def read_arrays(file: IO[bytes]) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        with zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read("header.json"))
            if header["version"] != VERSION:
                raise UserError(f"it has format version {header['version']}; upgrade streamjob")
            arrays = {name: _array(archive.read(name), *layout) for name, layout in header["arrays"].items()}
    except (UserError, MemoryError):
        raise
    except Exception as error:  # a flipped bit can send zipfile down any of its paths
        raise DamagedError(f"it is damaged, or not a file of streamjob's ({error})") from None
    return header["facts"], arrays


def _array(member: bytes, description: Any, length: int) -> Array:
    dtype = np.lib.format.descr_to_dtype(description)
    return np.frombuffer(pa.decompress(member, length * dtype.itemsize, "zstd"), dtype)


@dataclass(frozen=True)
class Place:
    """A file or a folder, on disk or in an object store."""

    system: Any
    path: str

    @classmethod
    def of(cls, url: Any) -> "Place":
        import fsspec

        try:
            return cls(*fsspec.url_to_fs(str(url), use_listings_cache=False))
        except (ImportError, ValueError) as error:
            raise UserError(f"{error}. For s3://, install streamjob[s3].") from None

    def __truediv__(self, name: str) -> "Place":
        return Place(self.system, f"{self.path}/{name}")

    @property
    def is_local(self) -> bool:
        return "file" in self.system.protocol

    def names(self) -> list[str]:
        """What a folder holds."""
        try:
            return sorted(posixpath.basename(path) for path in self.system.ls(self.path, detail=False))
        except FileNotFoundError:
            return []

    def read(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return read_arrays(io.BytesIO(self.system.cat_file(self.path)))

    def write(self, facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        """The file appears only once it is whole. On disk only its owner can read it."""
        folder, name = posixpath.split(self.path)
        if self.is_local:
            Path(folder).mkdir(parents=True, exist_ok=True)
        # An object store shows an upload only when it is complete.
        with NamedTemporaryFile(
            dir=folder if self.is_local else None, prefix=f"{name}.unfinished-", delete=False
        ) as file:
            try:
                write_arrays(file.file, facts, arrays)
                file.flush()
                os.fsync(file.fileno())
                (os.replace if self.is_local else self.system.put_file)(file.name, self.path)
            finally:
                Path(file.name).unlink(missing_ok=True)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.system.rm_file(self.path)
