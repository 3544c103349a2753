"""From whatever path a user gives to the files that make up the model."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BadInputError

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
FINGERPRINT = "fingerprint.pb"
_BESIDE_A_SAVED_MODEL = (FINGERPRINT, "keras_metadata.pb")
_INSIDE_A_SAVED_MODEL = {"variables", "assets", "assets.extra", "debug"}
_STATE_FILE = "checkpoint"
_PART_OF_A_PREFIX = re.compile(r"(\.index|\.meta|(\.data)?-[\d?]{5}-of-\d{5})$")
_MODEL_SUFFIXES = (".pb", ".pbtxt", ".tflite", ".ckpt", ".keras", ".h5", ".hdf5")
_TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_KERAS_REMEDY = "Export it as a SavedModel with `model.export(FOLDER)`, and name that folder"
_NOT_OURS = {
    b"version https://git-lfs": "is a Git LFS pointer, not the file itself. Run `git lfs pull`",
    b"\x89HDF\r\n": f"is a Keras HDF5 file. {_KERAS_REMEDY}",
    b"PK\x03\x04": f"is a zip archive, such as a Keras .keras file. {_KERAS_REMEDY}, or unpack it",
    b"\x1f\x8b\x08": "is compressed with gzip. Unpack it first",
}


@dataclass(frozen=True)
class Checkpoint:
    version: str
    """v1 or v2."""
    prefix: Path
    files: tuple[Path, ...]


@dataclass(frozen=True)
class Location:
    graph: Path | None = None
    """A SavedModel, MetaGraphDef or GraphDef proto."""
    checkpoint: Checkpoint | None = None
    tflite: Path | None = None
    folder: Path | None = None
    """A SavedModel's."""
    passed_over: tuple[str, ...] = ()
    """Sentences on other versions that lie beside this one."""

    @property
    def path(self) -> Path:
        path = (
            self.folder or self.graph or self.tflite or (self.checkpoint and self.checkpoint.prefix)
        )
        assert path
        return path


def locate(path: Path) -> Location:
    path = Path(os.path.abspath(path))
    try:
        return _in_folder(path) if path.is_dir() else _at_file_or_prefix(path)
    except OSError as error:
        raise BadInputError(f"cannot read {error.filename or path}: {error.strerror}") from error


def _saved_model_file(folder: Path) -> Path | None:
    return next((folder / n for n in SAVED_MODEL_FILES if (folder / n).is_file()), None)


def _enclosing_saved_model(path: Path) -> Path | None:
    for inner in (path, *path.parents):
        is_part = inner.name in _INSIDE_A_SAVED_MODEL or inner.name in _BESIDE_A_SAVED_MODEL
        if is_part and (file := _saved_model_file(inner.parent)):
            return file
    return None


def _saved_model(file: Path) -> Location:
    _check_kind(file)
    checkpoint = _checkpoint_at(file.parent / "variables" / "variables")
    return Location(graph=file, checkpoint=checkpoint, folder=file.parent)


def _in_folder(folder: Path) -> Location:
    if file := _saved_model_file(folder) or _enclosing_saved_model(folder):
        return _saved_model(file)
    entries = sorted(folder.iterdir())
    if (folder / "saved_model.cpb").exists():
        raise BadInputError(f"{folder} is a chunked SavedModel (.cpb), which is not supported")
    if versions := [p for p in entries if p.is_dir() and p.name.isdecimal()]:
        *older, newest = sorted(versions, key=lambda version: int(version.name))
        notes = tuple(f"version {p.name}: only the highest, {newest.name}, was read" for p in older)
        return replace(_in_folder(newest), passed_over=notes)
    if (folder / "variables").is_dir():
        raise BadInputError(f"{folder} has variables/ but no saved_model.pb or saved_model.pbtxt")
    models = {
        _PART_OF_A_PREFIX.sub("", p.name): p
        for p in entries
        if p.is_file() and not p.name.startswith(".")
        if p.suffix in _MODEL_SUFFIXES or _PART_OF_A_PREFIX.search(p.name)
    }
    if (folder / _STATE_FILE).is_file():
        latest = _at_file_or_prefix(folder / _STATE_FILE)
        read = _PART_OF_A_PREFIX.sub("", latest.path.name)
        notes = tuple(
            f"{name}: only the latest checkpoint was read" for name in models if name != read
        )
        return replace(latest, passed_over=notes)
    if len(models) > 1:
        raise BadInputError(f"{folder} holds several models; name one of: {', '.join(models)}")
    if not models:
        raise BadInputError(f"{folder} holds no SavedModel, graph, checkpoint or .tflite file")
    return _at_file_or_prefix(*models.values())


def _at_file_or_prefix(path: Path) -> Location:
    if path.exists() and not path.is_file():
        raise BadInputError(f"{path} is no regular file or folder")
    if path.name in SAVED_MODEL_FILES and path.exists():
        return _saved_model(path)
    prefix = path.with_name(_PART_OF_A_PREFIX.sub("", path.name))
    checkpoint, meta = _checkpoint_at(prefix), prefix.with_name(f"{prefix.name}.meta")
    if not path.exists() and not (checkpoint and path.suffix not in (".meta", ".pb")):
        raise BadInputError(f"there is no file, folder or checkpoint at {path}")
    if path.suffix != ".tflite" and (file := _enclosing_saved_model(path)):
        return _saved_model(file)
    if checkpoint or path == meta:
        return Location(graph=_check_kind(meta) if meta.is_file() else None, checkpoint=checkpoint)
    if path.name == _STATE_FILE:
        return _at_file_or_prefix(_latest_checkpoint(path))
    is_tflite = _ends(_check_kind(path))[0][4:8] == b"TFL3" or path.suffix == ".tflite"
    return Location(tflite=path) if is_tflite else Location(graph=path)


def _latest_checkpoint(state: Path) -> Path:
    from google.protobuf.text_encoding import CUnescape

    text = _check_kind(state).read_text("utf-8-sig", "replace")
    if not (named := re.search(r'^\s*model_checkpoint_path:\s*"(.+)"', text, re.MULTILINE)):
        raise BadInputError(f"{state} names no checkpoint")
    # The path is often that of the machine which wrote it.
    name = re.split(r"[/\\]", os.fsdecode(CUnescape(named[1])))[-1]
    if name in ("", ".", "..", _STATE_FILE):
        raise BadInputError(f"{state} names no checkpoint")
    return state.with_name(name)


def _checkpoint_at(prefix: Path) -> Checkpoint | None:
    index = prefix.with_name(f"{prefix.name}.index")
    data = _shards(prefix.with_name(f"{prefix.name}.data"))
    if data or index.exists():
        if not index.exists():
            raise BadInputError(f"the checkpoint's index {index} is missing")
        if not data:
            raise BadInputError(f"a shard is missing: there is no {prefix}.data-00000-of-*")
        return Checkpoint("v2", prefix, (_check_table(index), *map(_check_not_a_pointer, data)))
    if shards := _shards(prefix):
        return Checkpoint("v1", prefix, tuple(map(_check_table, shards)))
    if prefix.is_file() and (prefix.suffix == ".ckpt" or _ends(prefix)[1] == _TABLE_MAGIC):
        return Checkpoint("v1", prefix, (_check_table(prefix),))
    return None


def _shards(stem: Path) -> list[Path]:
    pattern = re.compile(rf"{re.escape(stem.name)}-\d{{5}}-of-(\d{{5}})")
    names = os.listdir(stem.parent) if stem.parent.is_dir() else []
    counts = sorted({int(match[1]) for match in map(pattern.fullmatch, names) if match})
    sets = [[Path(f"{stem}-{n:05d}-of-{count:05d}") for n in range(count)] for count in counts]
    # Saving again with another number of shards leaves the old ones lying there.
    if whole := [shard for shards in sets if all(map(Path.exists, shards)) for shard in shards]:
        return whole
    if missing := [shard for shards in sets for shard in shards if not shard.exists()]:
        raise BadInputError(f"the shard {missing[0]} is missing")
    return []


def _ends(file: Path) -> tuple[bytes, bytes]:
    with file.open("rb") as stream:
        head = stream.read(64)
        stream.seek(max(0, file.stat().st_size - len(_TABLE_MAGIC)))
        return head, stream.read()


def _check_kind(file: Path) -> Path:
    head = _ends(file)[0]
    if not head:
        raise BadInputError(f"{file} is empty")
    for start, complaint in _NOT_OURS.items():
        if head.startswith(start):
            raise BadInputError(f"{file} {complaint}.")
    return file


def _check_not_a_pointer(shard: Path) -> Path:
    """A shard may be empty, and its tensors may begin with any bytes."""
    return _check_kind(shard) if _ends(shard)[0].startswith(b"version https://") else shard


def _check_table(file: Path) -> Path:
    if _ends(_check_kind(file))[1] != _TABLE_MAGIC:
        raise BadInputError(f"{file} is truncated or no checkpoint: it does not end as one does")
    return file
