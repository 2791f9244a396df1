"""What OpenVINO compiled or measured, kept on disk for the next process."""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from zoo._openvino.engine import identity
from zoo._utils.files import home

_CAPACITY = 2**31  # bytes, past which the entries that were used longest ago go
_CHECK = 4  # bytes of checksum


class Shelf:
    """The entries of the bundle with this digest. One that is damaged or unwritable is missing."""

    def __init__(self, digest: str) -> None:
        self._digest, self._folder = digest, home() / "openvino"

    def _path(self, key: object) -> Path:
        name = hashlib.sha256(repr((self._digest, identity(), key)).encode()).hexdigest()
        return self._folder / name

    def get(self, key: object) -> bytes | None:
        with suppress(OSError):
            stored = (path := self._path(key)).read_bytes()
            os.utime(path)
            if (data := stored[_CHECK:]) and stored[:_CHECK] == zlib.crc32(data).to_bytes(_CHECK):
                return data
        return None

    def put(self, key: object, data: bytes) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.writelines([zlib.crc32(data).to_bytes(_CHECK), data])
            os.replace(file.name, self._path(key))
            self._prune()

    def _prune(self) -> None:
        room = _CAPACITY
        for entry in sorted(os.scandir(self._folder), key=lambda entry: -entry.stat().st_mtime):
            if (room := room - entry.stat().st_size) < 0:
                os.unlink(entry)
