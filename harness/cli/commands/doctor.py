"""Say what is there, what is missing and how to fix it. Builds nothing."""

import argparse
import platform
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from harness.cache.pruning import sizes
from harness.cache.store import BuildStep, Cache
from harness.cli.arguments import add_json_option, add_version_option, settings_from
from harness.debian.archives import first_archive
from harness.debian.keys import keyrings
from harness.debian.toolchain import QEMU
from harness.errors import CouldNotRunError, SetupError
from harness.host import checked_host
from harness.reports.explanation import columns
from harness.reports.storage import to_json
from harness.subjects.selection import Subjects
from harness.subjects.subject import stock_endpoints, with_controls
from harness.subjects.wheel_subject import WheelSubject

_GIB_NEEDED = 6
_TOOLS = ("git", "apt-get", "dpkg-deb", "tar", "xz")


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
    items = [_check("host", lambda: f"{checked_host()}, Python {platform.python_version()}")]
    if items[0].state == "ok":
        items += _items(Subjects(settings_from(arguments)))
    if arguments.json:
        print(to_json({"format": 1, "items": items}))
    else:
        print("\n".join(columns([(item.state, item.name, item.detail) for item in items])))
    return CouldNotRunError.exit_code if any(item.state == "problem" for item in items) else 0


def _items(subjects: Subjects) -> list[Item]:
    cache = subjects.cache
    wheel = _check("TensorFlow wheel", subjects.wheel.version)
    tree = _check("C++ tree", lambda: subjects.tree().name)
    steps = {"QEMU": QEMU}
    if tree.state == "ok" and isinstance(place := subjects.tree().place, BuildStep):
        steps["C++ source"] = place
    for endpoint in with_controls(stock_endpoints()):
        subject = subjects[endpoint.subject]
        has_version = (wheel if isinstance(subject, WheelSubject) else tree).state == "ok"
        if has_version and (step := subject.build_step(endpoint.architecture)):
            steps[endpoint] = step
    is_built = all(cache.has(steps[name]) for name in stock_endpoints() if name in steps)
    without_debian = "absent" if is_built and tree.state == "ok" else "problem"
    return [
        *(_check(tool, partial(_tool, tool)) for tool in _TOOLS),
        _check("Debian mirror", lambda: _archive(cache), without_debian),
        _check("Debian keys", lambda: ", ".join(map(str, keyrings(cache))), without_debian),
        _check("cache", lambda: _room(subjects)),
        _check("cache size", lambda: _sizes(cache)),
        _check("Docker engine", _engine, lacking="absent"),
        wheel,
        tree,
        *(_built(cache, name, step) for name, step in steps.items()),
    ]


def _check(name: str, look: Callable[[], str], lacking: str = "problem") -> Item:
    try:
        return Item(name, "ok", look())
    except (CouldNotRunError, OSError) as error:
        return Item(name, lacking, " ".join(str(error).split()))


def _archive(cache: Cache) -> str:
    archive = first_archive(cache, "bookworm")
    return f"none, so the snapshot at {archive}" if archive.is_snapshot else str(archive)


def _sizes(cache: Cache) -> str:
    found = sizes(cache)
    parts = (f"; {kind} {size / 1e9:.1f}" for kind, size in found.most_common() if size >= 5e7)
    return f"{found.total() / 1e9:.1f} GB{''.join(parts)}"


def _tool(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise SetupError(f"`{name}` is not on the PATH: install it")
    return path


def _room(subjects: Subjects) -> str:
    cache = subjects.cache
    with cache.locked("doctor"):
        free = shutil.disk_usage(cache.root).free / 2**30
    if free < (_GIB_NEEDED if subjects.lacking(stock_endpoints()) else 1):
        raise SetupError(
            f"{cache.root} has {free:.1f} GiB free: run `tf-crossarch cache prune`, or set "
            "TF_CROSSARCH_CACHE"
        )
    return f"{cache.root}, {free:.0f} GiB free"


def _engine() -> str:
    from harness.runners.containers import connect

    return "version {Version} on {Arch}".format_map(connect().version())


def _built(cache: Cache, name: str, step: BuildStep) -> Item:
    if cache.has(step):
        return Item(name, "ok", step.folder_name)
    state = "damaged or half built" if (cache.root / step.folder_name).exists() else "not built"
    return Item(name, "absent", f"{state}; first use or `tf-crossarch setup` builds it")
