"""A worker in a container: no network, no privilege, no binfmt, and never a pull."""

import contextlib
import importlib.util
import os
import signal
import socket
import struct
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.types import LogConfig, Ulimit
from docker.utils.socket import STDOUT

from harness.cache.store import Cache
from harness.debian.toolchain import QEMU
from harness.errors import SetupError
from harness.progress import doing
from harness.protocol.channel import LogTail
from harness.protocol.programs import Program
from harness.runners.images import Image
from harness.values.architectures import AMD64, S390X
from harness.values.endpoints import CONFINEMENT

OWNER_LABEL = "tf-crossarch.owner"
_SECONDS_TO_LOAD = 4
_SECONDS_TO_END = 15
_SECONDS_FOR_A_CALL = 300
_SIGNAL_BASE = 128
_QEMU_SAYS = b"qemu-s390x"
_CHUNK_HEADER = struct.Struct(">BxxxI")


@contextlib.contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    """Put it around the SDK's calls alone: over ssh they raise anything that paramiko does."""
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(
            f"could not {doing}: {error}. Start a Docker engine or point DOCKER_HOST at one; "
            "--xarch-runner qemu needs none."
        ) from error


def connect() -> Any:
    """The low-level client of the engine that the usual DOCKER_* settings name."""
    address = os.environ.get("DOCKER_HOST", "")
    if address.startswith("ssh://") and not importlib.util.find_spec("paramiko"):
        raise SetupError(
            "DOCKER_HOST=ssh:// needs the Python package paramiko: run `pip install paramiko`, or "
            "forward the engine's socket with `ssh -L`."
        )
    with engine_errors("reach a Docker engine"):
        api = docker.from_env(timeout=10).api
        api.timeout = _SECONDS_FOR_A_CALL
        return api


def _pid_space() -> str:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{Path('/proc/self/ns/pid').readlink()}"


def remove_orphans(api: Any) -> None:
    """Remove the containers of runs that were killed while their worker was stuck."""
    for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
        space, _, pid = container["Labels"][OWNER_LABEL].rpartition(" ")
        if space == _pid_space() and not Path("/proc", pid).exists():
            with contextlib.suppress(docker.errors.APIError):
                api.remove_container(container["Id"], force=True)


class ContainerChannel:
    def __init__(
        self,
        api: Any,
        image: str,
        command: Sequence[str],
        env: Mapping[str, str],
        entrypoint: Sequence[str] | None = None,
    ) -> None:
        self._api = api
        self._output = bytearray()
        self._log = LogTail()
        self._status: int | None = None
        confinement = api.create_host_config(
            auto_remove=True,
            cap_drop=["ALL"],
            init=True,  # Process 1 ignores the signals by which QEMU passes on a crash.
            log_config=LogConfig(type="none"),
            network_mode="none",
            read_only=True,
            security_opt=["no-new-privileges"],
            tmpfs={"/tmp": "mode=1777"},
            ulimits=[Ulimit(name="core", soft=0, hard=0)],
        )
        with engine_errors(f"start a container of {image}"):
            # Attached and not detached: the worker's input closes when we go, however we go.
            self._id = api.create_container(
                image,
                list(command),
                entrypoint=entrypoint,
                environment=dict(env),
                host_config=confinement,
                labels={OWNER_LABEL: f"{_pid_space()} {os.getpid()}"},
                stdin_open=True,
                use_config_proxy=False,
            )["Id"]
            try:
                self._attach_and_start()
            except BaseException:
                self._remove()
                raise

    def _attach_and_start(self) -> None:
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        self._stream = self._api.attach_socket(self._id, streams)
        self._socket = getattr(self._stream, "_sock", self._stream)
        self._socket.settimeout(None)
        self._chunks = self._socket.makefile("rb")
        self._waiter = threading.Thread(target=self._wait, daemon=True)
        self._waiter.start()
        self._api.start(self._id)

    def _wait(self) -> None:
        with contextlib.suppress(Exception):  # See engine_errors.
            status = self._api.wait(self._id, condition="removed")["StatusCode"]
            by_signal = status - _SIGNAL_BASE in signal.valid_signals()
            self._status = _SIGNAL_BASE - status if by_signal else status

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def read(self, size: int, /) -> bytes:
        while len(self._output) < size and self._take_chunk():
            pass
        data = bytes(self._output[:size])
        del self._output[:size]
        return data

    def _take_chunk(self) -> bool:
        """Not by the SDK's reader: it polls the socket, and so misses what TLS has buffered."""
        header = self._chunks.read(_CHUNK_HEADER.size)
        if len(header) < _CHUNK_HEADER.size:
            return False
        stream, size = _CHUNK_HEADER.unpack(header)
        keep = self._output.extend if stream == STDOUT else self._log.add
        keep(self._chunks.read(size))
        return True

    def ending(self) -> tuple[int | None, str]:
        self._waiter.join(_SECONDS_TO_END)
        with contextlib.suppress(OSError, ValueError):
            while self._status is not None and self._take_chunk():
                self._output.clear()
        return self._status, str(self._log)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._remove()

    def close(self) -> None:
        self.kill()
        self._waiter.join(_SECONDS_TO_END)
        self._chunks.close()
        self._stream.close()
        self._socket.close()

    def _remove(self) -> None:
        with contextlib.suppress(Exception):  # See engine_errors.
            self._api.remove_container(self._id, force=True)


class DockerRunner:
    name = "docker"

    def __init__(self, cache: Cache, api: Any) -> None:
        """Raises SetupError unless the engine can start our images."""
        with engine_errors("list containers"):
            cpu = api.version()["Arch"]
            remove_orphans(api)
        if cpu != AMD64.name:
            raise SetupError(
                f"the Docker engine runs on {cpu}, and the QEMU in our images needs amd64"
            )
        self._cache = cache
        self._qemu = cache.get(QEMU)
        self._api = api
        with contextlib.closing(self.start(Program("qemu", S390X, ("--version",)))) as container:
            if container.read(len(_QEMU_SAYS)) != _QEMU_SAYS:
                raise SetupError(f"the Docker engine cannot run our image: {container.ending()[1]}")

    def prepare(self, program: Program) -> None:
        with self._cache.locked("images"):
            if not self._has(image := self._image(program)):
                with doing(f"the {program.subject} image", _SECONDS_TO_LOAD):
                    self._load(image)

    def forget(self, program: Program) -> None:
        if self._has(image := self._image(program)):
            with engine_errors(f"remove the image {image.tag}"):
                self._api.remove_image(image.tag, force=True)

    def start(self, program: Program) -> ContainerChannel:
        self.prepare(program)
        image = self._image(program)
        return ContainerChannel(self._api, image.tag, *program.placed(image.places))

    def describe(self, program: Program) -> dict[str, str]:
        facts = {"qemu": (self._qemu / "version").read_text(), "image": self._image(program).tag}
        return facts | ({CONFINEMENT: "a container"} if program.is_confined else {})

    def _image(self, program: Program) -> Image:
        return Image.of(program.subject, {**program.folders, "qemu": self._qemu})

    def _has(self, image: Image) -> bool:
        with engine_errors(f"look for the image {image.tag}"):
            return bool(self._api.images(image.tag, quiet=True))

    def _load(self, image: Image) -> None:
        with tempfile.TemporaryFile() as archive:
            image.write_archive(archive)
            archive.seek(0)
            with engine_errors(f"load the image {image.tag}"):
                for event in self._api.load_image(archive):
                    if "error" in event:
                        raise docker.errors.DockerException(event["error"])
