"""The files that a scenario refers to."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from convoy.formats.files import MAX_INPUT_FILE_BYTES as MAX_INPUT_FILE_BYTES
from convoy.formats.files import read_file, read_sidecar
from convoy.formats.maps.source import MapSource, collect_source, serialize_geodataframe
from convoy.settings.errors import InputError


class InMemoryFile(str):
    """A file name with the file's content attached, which replaces a GeoDataFrame in a scenario."""

    data: bytes

    @classmethod
    def from_geodataframe(cls, frame: Any) -> InMemoryFile:
        """Serialize `frame`, under a name that depends only on its content."""
        data = serialize_geodataframe(frame)
        file = cls(f"geodataframe-{sha256(data).hexdigest()[:16]}.geojson")
        file.data = data
        return file


class InputFiles:
    """Reads each file once and keeps its bytes, so that stored and remote runs need no disk."""

    def __init__(
        self, base_directory: Path, stored_contents: Mapping[str, bytes] | None = None
    ) -> None:
        self.base_directory = base_directory
        self.stored_contents = stored_contents
        self.contents: dict[str, bytes] = {}

    def read_bytes(self, name: str) -> bytes:
        if name not in self.contents:
            if isinstance(name, InMemoryFile):
                self.contents[str(name)] = name.data
            elif self.stored_contents is None:
                self.contents[name] = read_file(self._resolve_path(name))
            elif name in self.stored_contents:
                self.contents[name] = self.stored_contents[name]
            else:
                raise InputError(f"'{name}' is not among the stored files; keep the original name")
        return self.contents[name]

    def read_map(self, name: str) -> MapSource:
        """Return the map file `name` with its sidecar files, and keep the bytes of each."""
        return collect_source(name, self.read_bytes(name), self._read_sidecar)

    def _read_sidecar(self, name: str) -> bytes:
        # An absent sidecar is kept as empty, so that resuming detects an added sidecar.
        if name not in self.contents:
            if self.stored_contents is None:
                self.contents[name] = read_sidecar(self._resolve_path(name))
            else:
                self.contents[name] = self.stored_contents.get(name, b"")
        return self.contents[name]

    def _resolve_path(self, name: str) -> Path:
        return self.base_directory / name.replace("\\", "/")
