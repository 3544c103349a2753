"""What a runner needs in order to start a worker."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import landlockpy

from harness.bundled import PACKAGE
from harness.probes.changes import Probes
from harness.values.architectures import Architecture

WORKERS = PACKAGE / "workers"
SHARED_WITH_WORKERS = (PACKAGE / "protocol/frames.py", PACKAGE / "protocol/messages.py")
Ops = Mapping[str, Collection[str]]
"""Each op, with the dtypes that its kernel is wanted for."""
ALWAYS_BUILT_DTYPES = ("int16",)
"""What every sweep's kernels have besides float32, int32, int64, bool and string."""


@dataclass(frozen=True)
class Program:
    subject: str
    architecture: Architecture
    command: tuple[str, ...]
    """Here and in `env`, `@name@` stands for wherever the runner puts that folder."""
    folders: Mapping[str, Path] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    opening: bytes = b""
    """What it must be sent before it shakes hands."""
    build: Mapping[str, str] = field(default_factory=dict)
    """What a report should say of how it was made."""
    revision: str | None = None
    """The commit of TensorFlow that it was built from."""
    is_confined: bool = False
    """Whether it is to read nothing of the user's but `folders`."""

    def placed(self, places: Mapping[str, Path | str]) -> tuple[list[str], dict[str, str]]:
        def fill(text: str) -> str:
            for name, place in places.items():
                text = text.replace(f"@{name}@", str(place).rstrip("/"))
            return text

        return [*map(fill, self.command)], {key: fill(value) for key, value in self.env.items()}


@dataclass(frozen=True)
class KernelWorker:
    program: Program
    unbuilt: Mapping[str, str]
    """The ops that it was to have and cannot run, each with the reason."""


def on_own_loader(architecture: Architecture, loader_folder: str, *more: str) -> tuple[str, ...]:
    """A prefix that runs a program on the libraries in `@root@`, never on the host's."""
    folders = (loader_folder, f"lib/{architecture.triple}", f"usr/lib/{architecture.triple}", *more)
    path = ":".join(f"@root@/{folder}" for folder in folders)
    loader = f"@root@/{loader_folder}/{architecture.loader}"
    return (loader, "--inhibit-cache", "--library-path", path)


# Python's `-c` text: the first thing on standard input is the size and text of the worker.
READ_WORKER = "import sys; i = sys.stdin.buffer; exec(i.read(int(i.readline())), dict())"


def python_worker_text(
    subject: str, patched_modules: Mapping[str, bytes], probes: Mapping[str, Probes] | None = None
) -> bytes:
    """What `READ_WORKER` expects."""
    files = [*WORKERS.glob("python/*.py"), *SHARED_WITH_WORKERS]
    sources = dict.fromkeys(["xarch_worker", "xarch_worker.protocol", "xarch_worker.workers"], "")
    sources |= _modules("xarch_worker", PACKAGE, files)
    landlock = Path(landlockpy.__path__[0])
    sources |= _modules("landlockpy", landlock, landlock.glob("*.py"))
    settings = {
        "subject": subject,
        "patched_modules": dict(patched_modules),
        "probes": dict(probes or {}),
    }
    bootstrap = (WORKERS / "bootstrap.py").read_text("utf-8")
    text = f"{bootstrap}\nstart({sources!r}, {settings!r})\n".encode()
    return b"%d\n%s" % (len(text), text)


def _modules(package: str, folder: Path, files: Iterable[Path]) -> dict[str, str]:
    names = {file: ".".join([package, *file.relative_to(folder).parts]) for file in sorted(files)}
    return {
        name.removesuffix(".py").removesuffix(".__init__"): file.read_text("utf-8")
        for file, name in names.items()
    }
