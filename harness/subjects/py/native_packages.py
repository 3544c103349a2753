"""The packages with native code that `py` needs and Debian lacks, in versions that fit a wheel."""

import functools
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from harness.cache.store import Cache
from harness.debian.packages import unpack_packages
from harness.debian.toolchain import compiler
from harness.host import run, untar, unzip
from harness.values.architectures import Architecture
from harness.wheels.pip import download
from harness.wheels.pythons import python_for
from harness.wheels.wheel import needs_of

_DEBIAN_PROTOBUF = "4.21.12"
# Protobuf has no native wheel for s390x before 6.33, and its first ones crash at any import
# (its issue 24103).
_COMPILED_PROTOBUF, _SOUND_PROTOBUF_WHEEL = "6.31.1", "7.37.1"
# Version 0.7 adds tens of thousands of type promoters to a list that NumPy searches each time.
# Under QEMU that doubles a worker's start.
_QUICK_ML_DTYPES = "0.5.4"
VERSIONS = (_DEBIAN_PROTOBUF, _COMPILED_PROTOBUF, _SOUND_PROTOBUF_WHEEL, _QUICK_ML_DTYPES)


@dataclass(frozen=True)
class NativePackages:
    """Each method reads what the wheel in `wheel_site` accepts, and adds a package to `site`."""

    cache: Cache
    architecture: Architecture
    suite: str
    python: str
    root: Path
    scratch: Path

    def add_protobuf(self, wheel_site: Path, site: Path) -> bool:
        """False if Debian's serves. Pure-Python protobuf would lose every NaN's payload."""
        need = needs_of(wheel_site)["protobuf"]
        if _DEBIAN_PROTOBUF in need.specifier:
            return False
        if _COMPILED_PROTOBUF in need.specifier and _SOUND_PROTOBUF_WHEEL not in need.specifier:
            source = self._source_of("protobuf", _COMPILED_PROTOBUF, wheel_site)
            shutil.copytree(source / "google", site / "google")
            includes, output = [source, source / "utf8_range"], site / "google/_upb/_message.so"
            self._compile(source.rglob("*.c"), ["-xc", "-O1"], includes, output)
        else:
            platform = f"--platform=manylinux2014_{self.architecture.machine}"
            options = ("--only-binary=:all:", f"--python-version={self.python}", platform)
            download(str(need), *options, into=self.scratch)
            unzip(next(self.scratch.glob("protobuf-*.whl")), site)
        return True

    def add_ml_dtypes(self, wheel_site: Path, site: Path) -> None:
        """It has no s390x wheel."""
        version = _QUICK_ML_DTYPES
        if version not in needs_of(wheel_site)["ml-dtypes"].specifier:
            (installed,) = metadata.distributions(name="ml_dtypes", path=[str(wheel_site)])
            version = installed.version
        source, package = self._source_of("ml_dtypes", version, wheel_site), site / "ml_dtypes"
        package.mkdir()
        for module in (source / "ml_dtypes").glob("*.py"):
            shutil.copyfile(module, package / module.name)
        opening = (package / "__init__.py").read_text()
        extension = re.findall(r"from ml_dtypes\.(\w+) import bfloat16", opening)[0]
        numpy_headers = next(self.root.glob("usr/**/include/numpy/arrayobject.h")).parent.parent
        includes = [source, source / "ml_dtypes", source / "third_party/eigen", numpy_headers]
        files = source.glob("ml_dtypes/_src/*.cc")
        self._compile(files, ["-std=c++17"], includes, package / f"{extension}.so")

    def _source_of(self, package: str, version: str, wheel_site: Path) -> Path:
        # pip runs the package's set-up, which may be as old as the wheel.
        wanted, python = f"{package}=={version}", python_for(wheel_site)
        download(wanted, f"--no-binary={package}", into=self.scratch, python=python)
        untar(next(self.scratch.glob(f"{package}-*.tar.gz")), self.scratch / package)
        return self.scratch / package

    @functools.cached_property
    def _python_headers(self) -> list[Path]:
        folder = self.scratch / "headers"
        folder.mkdir()
        packages = {self.suite: [f"libpython{self.python}-dev", "pybind11-dev"]}
        unpack_packages(self.cache, self.architecture, packages, folder)
        return [folder / "usr/include", folder / f"usr/include/python{self.python}"]

    def _compile(
        self, files: Iterable[Path], language: list[str], includes: list[Path], output: Path
    ) -> None:
        clang = compiler(self.cache, self.architecture)
        flags = ["-fPIC", "-fvisibility=hidden", *language]
        flags += [f"-I{path}" for path in (*includes, *self._python_headers)]
        objects = {file: f"{file}.o" for file in sorted(files)}
        for file, made in objects.items():
            run([*clang, *flags, "-c", file, "-o", made], doing=f"compile {file.name}")
        output.parent.mkdir(exist_ok=True)
        run([*clang, *objects.values(), "-shared", "-s", "-o", output], doing=f"link {output.name}")
