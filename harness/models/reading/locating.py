"""From whatever path a user gives to the files that make up the model."""

import codecs
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BadInputError
from harness.formats.checkpoint_state import latest_checkpoint_in
from harness.formats.schema import MalformedError
from harness.models.reading.file_kinds import (
    check_kind,
    check_not_a_pointer,
    check_table,
    head_of,
    is_packed,
    is_table,
)

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
BYTE_ORDER_MARK = "TensorFlow refuses text that begins with a byte-order mark"
FINGERPRINT = "fingerprint.pb"
_BESIDE_A_SAVED_MODEL = (FINGERPRINT, "keras_metadata.pb")
_INSIDE_A_SAVED_MODEL = {"variables", "assets", "assets.extra", "debug"}
_STATE_FILE = "checkpoint"
_PART_OF_A_PREFIX = re.compile(r"(\.index|\.meta|(\.data)?-[\d?]{5}-of-\d{5})$")
_GRAPH_SUFFIXES = (".pb", ".pbtxt", ".tflite", ".keras", ".h5", ".hdf5")
_MOST_OTHERS_NAMED = 20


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
    versions: tuple[Path, ...] = ()
    """If it was named by a folder of numbered versions: all of them, and this one last."""
    packed: Path | None = None
    """An archive or a Keras file, which `packed.py` opens."""
    origin: Path | None = None
    """The one that it was taken from."""
    passed_over: tuple[str, ...] = ()
    """Sentences on other versions that lie beside this one."""
    gaps: tuple[str, ...] = ()
    """On other models in the folder that was named, and on files that TensorFlow refuses."""

    @property
    def path(self) -> Path:
        files = self.origin, self.packed, self.folder, self.graph, self.tflite
        path = next(filter(None, files), self.checkpoint and self.checkpoint.prefix)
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


def is_saved_model(folder: Path) -> bool:
    return _saved_model_file(folder) is not None


def _enclosing_saved_model(path: Path) -> Path | None:
    for inner in (path, *path.parents):
        is_part = inner.name in _INSIDE_A_SAVED_MODEL or inner.name in _BESIDE_A_SAVED_MODEL
        if is_part and (file := _saved_model_file(inner.parent)):
            return file
    return None


def _saved_model(folder: Path) -> Location:
    file, *others = (folder / n for n in SAVED_MODEL_FILES if (folder / n).is_file())
    notes = tuple(f"{other.name}: TensorFlow reads only {file.name}" for other in others)
    checkpoint = _checkpoint_at(folder / "variables" / "variables")
    return Location(graph=check_kind(file), checkpoint=checkpoint, folder=folder, passed_over=notes)


def _in_folder(folder: Path) -> Location:
    if file := _saved_model_file(folder) or _enclosing_saved_model(folder):
        return _saved_model(file.parent)
    if (folder / "saved_model.cpb").exists():
        raise BadInputError(f"{folder} is a chunked SavedModel (.cpb), which is not supported")
    versions = [p for p in folder.iterdir() if p.is_dir() and re.fullmatch("[0-9]+", p.name)]
    if versions and not (folder / _STATE_FILE).is_file():
        *older, newest = sorted(versions, key=lambda version: int(version.name))
        notes = tuple(f"version {p.name}: only the highest, {newest.name}, was read" for p in older)
        found = _in_folder(newest)
        served = (*older, newest) if is_saved_model(newest) else ()
        found = replace(found, passed_over=notes + found.passed_over, versions=served)
        return _among_others(found, folder, versions)
    if (folder / "variables").is_dir():
        raise BadInputError(f"{folder} has variables/ but no saved_model.pb or saved_model.pbtxt")
    if (folder / _STATE_FILE).is_file():
        return _among_others(_at_file_or_prefix(folder / _STATE_FILE), folder, [])
    models = _models_in(folder)
    if len(models) == 1:
        return _among_others(_at_file_or_prefix(*models.values()), folder, [])
    others = itertools.islice(_models_below(folder, []), _MOST_OTHERS_NAMED)
    names = ", ".join(str(path.relative_to(folder)) for path in others)
    if not names:
        raise BadInputError(f"{folder} holds no SavedModel, graph, checkpoint or .tflite file")
    holds = "several models" if models else "models only further down"
    raise BadInputError(f"{folder} holds {holds}; name one of: {names}")


def _models_in(folder: Path) -> dict[Path, Path]:
    """Each by its file or its prefix, with one of its files."""
    return {
        _prefix_of(p): p
        for p in sorted(folder.iterdir())
        if p.is_file() and not p.name.startswith(".")
        if p.suffix in (*_GRAPH_SUFFIXES, ".ckpt") or _PART_OF_A_PREFIX.search(p.name)
    }


def _models_below(top: Path, skipped: list[Path]) -> Iterator[Path]:
    for place, folders, _ in os.walk(top):
        folder = Path(place)
        wanted = (n for n in sorted(folders) if not n.startswith(".") and folder / n not in skipped)
        folders[:] = [] if is_saved_model(folder) else wanted
        yield from [folder] if is_saved_model(folder) else _models_in(folder)


def _among_others(found: Location, folder: Path, skipped: list[Path]) -> Location:
    """Older checkpoints are of the same model. Any other graph leaves the folder unanswered."""
    others = [path for path in _models_below(folder, skipped) if path != _prefix_of(found.path)]
    graphs = [path for path in others if path.is_dir() or path.suffix in _GRAPH_SUFFIXES]

    def named(paths: list[Path], why: str) -> tuple[str, ...]:
        return tuple(f"{path.relative_to(folder)}: {why}" for path in paths[:_MOST_OTHERS_NAMED])

    older = named([p for p in others if p not in graphs], "only the latest checkpoint was read")
    gaps = named(graphs, "it is another model; name it, or this one, by its own path")
    return replace(found, passed_over=found.passed_over + older, gaps=found.gaps + gaps)


def _prefix_of(path: Path) -> Path:
    return path.with_name(_PART_OF_A_PREFIX.sub("", path.name))


def _at_file_or_prefix(path: Path) -> Location:
    if path.exists() and not path.is_file():
        raise BadInputError(f"{path} is no regular file or folder")
    if path.name in SAVED_MODEL_FILES and path.exists():
        return _saved_model(path.parent)
    is_state = path.name == _STATE_FILE and path.exists() and not is_table(path)
    if is_state and not _enclosing_saved_model(path):
        return _latest_checkpoint(path)
    prefix = _prefix_of(path)
    checkpoint = _checkpoint_at(prefix)
    if not path.exists() and not (checkpoint and path.suffix not in (".meta", ".pb")):
        raise BadInputError(f"there is no file, folder or checkpoint at {path}")
    if path.suffix != ".tflite" and (file := _enclosing_saved_model(path)):
        return _saved_model(file.parent)
    if checkpoint or path.suffix == ".meta":
        return _at_prefix(prefix)
    if is_packed(path):
        return Location(packed=path)
    is_tflite = head_of(check_kind(path))[4:8] == b"TFL3" or path.suffix == ".tflite"
    return Location(tflite=path) if is_tflite else Location(graph=path)


def _at_prefix(prefix: Path) -> Location:
    meta = prefix.with_name(f"{prefix.name}.meta")
    return Location(
        graph=check_kind(meta) if meta.is_file() else None, checkpoint=_checkpoint_at(prefix)
    )


def _latest_checkpoint(state: Path) -> Location:
    data = check_kind(state).read_bytes()
    try:
        name = latest_checkpoint_in(data)
    except MalformedError as error:
        raise BadInputError(
            f"{state} names no checkpoint: it is no text proto ({error})"
        ) from error
    parts = re.split(r"[/\\]", name)
    if parts[-1] in ("", ".", "..") or "\0" in name:
        raise BadInputError(f"{state} names no checkpoint")
    places = [Path(os.path.abspath(state.parent / name))]
    if re.match(r"[/\\]|\w+:", name) or "\\" in name:  # The path of the machine that wrote it.
        places += [state.parent.joinpath(*parts[at:]) for at in range(len(parts))]
    if not (prefix := next((p for p in places if _checkpoint_at(p)), None)):
        raise BadInputError(
            f"there is no file, folder or checkpoint at {name}, which {state} names"
        )
    moved = f"{state.name}: it names {name}, which is not here, so its namesake was read"
    marked = f"{state.name}: {BYTE_ORDER_MARK}"
    return replace(
        _at_prefix(prefix),
        passed_over=(moved,) if prefix != places[0] else (),
        gaps=(marked,) if data.startswith(codecs.BOM_UTF8) else (),
    )


def _checkpoint_at(prefix: Path) -> Checkpoint | None:
    index = prefix.with_name(f"{prefix.name}.index")
    data = _shards(prefix.with_name(f"{prefix.name}.data"))
    if data or index.exists():
        if not index.exists():
            raise BadInputError(f"the checkpoint's index {index} is missing")
        if not data:
            raise BadInputError(f"a shard is missing: there is no {prefix}.data-00000-of-*")
        return Checkpoint("v2", prefix, (check_table(index), *map(check_not_a_pointer, data)))
    if shards := _shards(prefix):
        return Checkpoint("v1", prefix, tuple(map(check_table, shards)))
    if prefix.is_file() and (prefix.suffix == ".ckpt" or is_table(prefix)):
        return Checkpoint("v1", prefix, (check_table(prefix),))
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
