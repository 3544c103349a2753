"""The wheel behind `full` and `py`. A pin, as `releases.py` gives it, says which."""

import functools
import hashlib
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.bundled import PACKAGE
from harness.cache.store import BuildStep, Cache, scratch_in
from harness.errors import BadInputError
from harness.formats.schema import Proto, Schema
from harness.host import CommandError, run, unzip
from harness.progress import progress
from harness.wheels import pythons
from harness.wheels.pip import download, pip
from harness.wheels.releases import is_file, package_of, pin_for, version_of

DESCRIPTORS = "descriptors.binpb"
NATIVE_MODULES = "native_modules.json"
_OPS = "ops.binpb"
_NEVER_IMPORTED = ("libclang",)
_FIRST_ON_NUMPY_2 = Version("2.18.0.dev0")
_DESCRIBE = PACKAGE / "workers" / "describe_wheel.py"


class Wheel:
    """The wheel that a run asked for. Nothing is looked up or fetched until it is needed."""

    def __init__(self, cache: Cache, wanted: str) -> None:
        self._cache = cache
        self.pin = functools.cache(functools.partial(pin_for, cache, wanted))
        self.schema = Schema(self._descriptors)

    def version(self) -> str:
        return version_of(self.pin())

    def folder(self) -> Path:
        return self._cache.get(wheel(self.pin()))

    def site(self) -> Path:
        return self.folder() / "site"

    @functools.cached_property
    def op_definitions(self) -> dict[str, Proto]:
        listed = self.schema.parse("OpList", (self.folder() / _OPS).read_bytes())
        return {definition.name: definition for definition in listed.op}

    def _descriptors(self) -> bytes:
        return (self.folder() / DESCRIPTORS).read_bytes()


@functools.cache
def wheel(pin: str) -> BuildStep:
    """The wheel and its dependencies in `site/`, with what the host needs to know of it."""
    version = version_of(pin)

    def build(cache: Cache, folder: Path) -> None:
        site = folder / "site"
        try:
            _install(pin, site)
        except CommandError:
            if pythons.OWN == pythons.DEBIANS:
                raise
            progress.info(
                "TensorFlow %s does not install on Python %s; trying Debian's %s",
                version,
                *pythons.VERSIONS,
            )
            shutil.rmtree(site, ignore_errors=True)
            pythons.add_debians_python(cache, site)
            _install(pin, site)
        # This import also writes the byte code that lets workers start quickly.
        run(
            [
                *python_with(site),
                _DESCRIBE.read_text(),
                folder / DESCRIPTORS,
                folder / NATIVE_MODULES,
                folder / _OPS,
            ],
            doing=f"import TensorFlow {version}",
        )

    identity = pin
    if is_file(pin):
        with open(pin, "rb") as file:
            identity = hashlib.file_digest(file, "sha256").hexdigest()
    inputs = [identity, sys.implementation.cache_tag, _DESCRIBE.read_bytes()]
    return BuildStep(f"wheel-{version}", inputs, build, f"the {version} wheel", 25, gigabytes=2)


def is_on_numpy_2(version: str) -> bool:
    return Version(version) >= _FIRST_ON_NUMPY_2


def needs_of(site: Path) -> dict[str, Requirement]:
    """What the wheel in `site` requires, held to versions that fit it: it leaves some uncapped."""
    (wheel,) = (d for d in metadata.distributions(path=[str(site)]) if _has_tensorflow(d))
    needs: dict[str, Requirement] = {}
    python = dict.fromkeys(["python_version", "python_full_version"], pythons.version_for(site))
    for need in map(Requirement, wheel.requires or ()):
        if need.name not in _NEVER_IMPORTED and (not need.marker or need.marker.evaluate(python)):
            need.marker = None
            needs.setdefault(canonicalize_name(need.name), need).specifier &= need.specifier
    if "numpy" in needs and not is_on_numpy_2(wheel.version):
        needs["numpy"].specifier &= "<2"
    # Protobuf supports code that it generated for that major version and the next.
    generated = site / "tensorflow/core/framework/tensor_pb2.py"
    text = generated.read_text() if "protobuf" in needs else ""
    if made_by := re.search(r"Protobuf Python Version: (\d+)", text):
        needs["protobuf"].specifier &= f"<{int(made_by[1]) + 2}"
    return needs


def _has_tensorflow(distribution: metadata.Distribution) -> bool:
    return "\ntensorflow/__init__.py," in f"\n{distribution.read_text('RECORD')}"


def _install(pin: str, site: Path) -> None:
    """Without the C++ headers and the dependencies that no TensorFlow module imports."""
    requirement = pin if is_file(pin) else f"{package_of(pin)}=={pin}"
    python = pythons.python_for(site)
    with scratch_in(site.parent) as scratch:
        download(requirement, "--only-binary=:all:", into=scratch, python=python)
        (file,) = scratch.glob("*.whl")
        unzip(file, site, lambda name: not name.startswith("tensorflow/include/"))
        if not (site / "tensorflow/__init__.py").exists():
            raise BadInputError(f"{file.name} holds no tensorflow package")
        wanted = map(str, needs_of(site).values())
        options = ("--no-compile", "--only-binary=:all:", "--no-warn-conflicts", "--no-user")
        doing = f"install what {requirement} needs"
        pip(
            "install",
            *options,
            "--target",
            site,
            *wanted,
            doing=doing,
            scratch=scratch,
            python=python,
        )


def python_with(site: Path) -> list[str]:
    """Runs the program text that follows on the wheel's Python, seeing no packages but `site`'s."""
    prelude = f"import site, sys; site.addsitedir({str(site)!r}); exec(sys.argv.pop(1))"
    return [pythons.python_for(site), "-I", "-S", "-c", prelude]
