"""Say what is there, what is missing and how to mend it. Builds nothing."""

import argparse
import platform
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from harness.cli.arguments import add_json_option, add_version_option, settings_from
from harness.engine.lab import Lab
from harness.environments import cc, debian, py, wheels
from harness.environments.architectures import AMD64, S390X
from harness.environments.cache import BuildStep, Cache
from harness.environments.toolchain import QEMU
from harness.errors import CouldNotRunError, SetupError
from harness.reports.explanation import columns
from harness.reports.storage import to_json

_GIB_NEEDED = 4


@dataclass(frozen=True)
class Item:
    name: str
    state: str
    """`ok`; `absent`, which a run copes with; or `problem`, which stops one."""
    detail: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    lab = Lab(settings_from(arguments))
    items = [
        _check("host", _host),
        *(
            _check(tool, partial(_tool, tool))
            for tool in ("git", "apt-get", "dpkg-deb", "tar", "xz")
        ),
        _check("Debian mirror", lambda: debian.mirror().rpartition("@")[2]),
        _check("Debian keys", lambda: str(debian.keyring())),
        _check("cache", lambda: _room(lab.cache)),
        _check("Docker engine", _engine, lacking="absent"),
        wheel := _check("TensorFlow wheel", lambda: lab.wheel_version),
    ]
    steps = {"QEMU": QEMU, "cc-s390x": cc.stock_worker(S390X), "cc-amd64": cc.stock_worker(AMD64)}
    if wheel.state == "ok":
        steps["full-amd64"] = wheels.wheel(wheel.detail)
        steps |= {f"py-{cpu.name}": py.python_root(cpu, wheel.detail) for cpu in (S390X, AMD64)}
    items += [_built(lab.cache, name, step) for name, step in steps.items()]
    if arguments.json:
        print(to_json({"format": 1, "items": items}))
    else:
        print("\n".join(columns([(item.state, item.name, item.detail) for item in items])))
    return CouldNotRunError.exit_code if any(item.state == "problem" for item in items) else 0


def _check(name: str, look: Callable[[], str], lacking: str = "problem") -> Item:
    try:
        return Item(name, "ok", look())
    except (CouldNotRunError, OSError) as error:
        return Item(name, lacking, " ".join(str(error).split()))


def _host() -> str:
    host = f"{sys.platform} on {platform.machine()}"
    if host != "linux on x86_64":
        raise SetupError(f"{host}: run tf-crossarch in an amd64 Debian container")
    return f"{host}, Python {platform.python_version()}"


def _tool(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise SetupError(f"`{name}` is not on the PATH: install it")
    return path


def _room(cache: Cache) -> str:
    with cache.locked("doctor"):
        free = shutil.disk_usage(cache.root).free / 2**30
    if free < (1 if cache.has(cc.stock_worker(S390X)) else _GIB_NEEDED):
        raise SetupError(
            f"{cache.root} has {free:.1f} GiB free: make room, or set TF_CROSSARCH_CACHE"
        )
    return f"{cache.root}, {free:.0f} GiB free"


def _engine() -> str:
    from harness.runners.containers import connect

    return f"version {connect().version()['Version']}"


def _built(cache: Cache, name: str, step: BuildStep) -> Item:
    if cache.has(step):
        return Item(name, "ok", step.folder_name)
    state = "damaged or half built" if (cache.root / step.folder_name).exists() else "not built"
    return Item(
        name, "absent", f"{state}; first use or `tf-crossarch setup` builds it ({step.takes})"
    )
