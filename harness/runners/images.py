"""Builds the linux/s390x images of `docker/worker.toml`, as archives that an engine loads.

Writing the configuration ourselves is the one way that labels an image s390x on every engine
version without a pull, a builder or binfmt.
"""

import hashlib
import io
import json
import tarfile
import tempfile
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness.bundled import bundled_folder
from harness.cache.store import digest_of


@dataclass(frozen=True)
class Image:
    definition: Mapping[str, Any]
    folders: Mapping[str, Path]

    @classmethod
    def of(cls, subject: str, folders: Mapping[str, Path]) -> "Image":
        text = (bundled_folder("docker") / "worker.toml").read_text().replace("{subject}", subject)
        return cls(tomllib.loads(text), folders)

    @property
    def places(self) -> Mapping[str, str]:
        """Where in the image each folder is."""
        layers = self.definition["layers"]
        places = {
            name: layers.get(name, layers["other"].format(folder=name)) for name in self.folders
        }
        return dict(sorted(places.items(), key=lambda layer: layer[1]))  # The root lies lowest.

    @property
    def tag(self) -> str:
        contents = {name: folder.name for name, folder in self.folders.items()}
        return f"{self.definition['repository']}:{digest_of([self.definition, contents])}"

    def write_archive(self, file: IO[bytes]) -> None:
        """In the format of `docker save`."""
        with tarfile.open(fileobj=file, mode="w") as archive:
            layers = [
                _add_layer(archive, self.folders[name], place)
                for name, place in self.places.items()
            ]
            os, architecture = self.definition["platform"].split("/")
            configuration = {
                "os": os,
                "architecture": architecture,
                "config": self.definition["config"],
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}" for layer in layers]},
            }
            manifest = {
                "Config": "config.json",
                "RepoTags": [self.tag],
                "Layers": [f"{layer}.tar" for layer in layers],
            }
            _add(archive, "config.json", io.BytesIO(json.dumps(configuration).encode()))
            _add(archive, "manifest.json", io.BytesIO(json.dumps([manifest]).encode()))


def _add_layer(archive: tarfile.TarFile, folder: Path, place: str) -> str:
    def readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
        member.uid = member.gid = 0
        return member

    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as layer:
            layer.add(folder, arcname=place.strip("/") or ".", filter=readable_by_all)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        _add(archive, f"{digest}.tar", file)
    return digest


def _add(archive: tarfile.TarFile, name: str, file: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    archive.addfile(member, file)
