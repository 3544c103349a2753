"""The `py` subject: a wheel's own Python files on Debian's CPython and NumPy."""

import re
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from harness.environments.cache import BuildStep, Cache, scratch_in
from harness.environments.commands import run, untar, unzip
from harness.environments.debian import unpack_packages
from harness.environments.pip import download
from harness.environments.programs import READ_WORKER, Program, on_own_loader, python_worker_text
from harness.environments.releases import version_of
from harness.environments.toolchain import QEMU, TOOLS, compiler
from harness.environments.wheels import NATIVE_MODULES, is_on_numpy_2, needs_of, wheel
from harness.values.architectures import S390X, Architecture

_SITE = "opt/site"
_DEBIAN_SITE = "usr/lib/python3/dist-packages"
_DEBIAN_PROTOBUF = "4.21.12"
# Version 0.7 adds tens of thousands of type promoters to a list that NumPy searches each time.
# Under QEMU that doubles a worker's start.
_QUICK_ML_DTYPES = "0.5.4"
_PURE_PACKAGES = """
    absl astunparse flatbuffers gast opt_einsum packaging pasta six.py tensorflow termcolor
    typing_extensions.py wrapt
""".split()
# The bookworm builds of these serve both suites: some mirrors lack trixie's for s390x.
_BASE_LIBRARIES = "libexpat1 liblzma5 zlib1g".split()


@dataclass(frozen=True)
class _Suite:
    name: str
    python: str
    particular: str

    def packages(self, architecture: Architecture) -> dict[str, list[str]]:
        own = f"""
            python{self.python}-minimal libpython{self.python}-minimal libpython{self.python}-stdlib
            libc6-{architecture.name}-cross libblas3 libbz2-1.0 libffi8 libgcc-s1 libgfortran5
            liblapack3 libstdc++6 python3-numpy python3-protobuf {self.particular}
        """.split()
        if self.name == "bookworm":
            gfortran_needs = [] if architecture == S390X else ["libquadmath0"]
            return {"bookworm": own + _BASE_LIBRARIES + gfortran_needs}
        return {self.name: own, "bookworm": _BASE_LIBRARIES}


def _suite_for(version: str) -> _Suite:
    if not is_on_numpy_2(version):
        return _Suite("bookworm", "3.11", "libprotobuf32")
    return _Suite("trixie", "3.13", "libprotobuf32t64 python3-numpy-dev")


def program(root: Path, architecture: Architecture, version: str) -> Program:
    triple = architecture.triple
    algebra = (f"usr/lib/{triple}/blas", f"usr/lib/{triple}/lapack")
    loader = on_own_loader(architecture, f"usr/{triple}/lib", *algebra)
    python = f"@root@/usr/bin/python{_suite_for(version).python}"
    env = {
        "PYTHONHOME": "@root@/usr",
        "PYTHONPATH": f"@root@/{_SITE}:@root@/{_DEBIAN_SITE}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUTF8": "1",
    }
    command = (*loader, python, "-S", "-P", "-c", READ_WORKER)
    return Program("py", architecture, command, {"root": root}, env)


def python_root(architecture: Architecture, pin: str) -> BuildStep:
    version = version_of(pin)
    suite = _suite_for(version)

    def build(cache: Cache, root: Path) -> None:
        cache.prefetch(wheel(pin))
        unpack_packages(cache, architecture, suite.packages(architecture), root)
        installed = cache.get(wheel(pin))
        _copy_pure_python(installed, root / _SITE)
        with scratch_in(root) as scratch:
            _add_protobuf(installed / "site", architecture, suite, root, scratch)
            _add_ml_dtypes(cache, installed / "site", architecture, suite, root, scratch)
        _write_byte_code(cache, program(root, architecture, version))

    inputs = [wheel(pin), suite.packages(architecture), _PURE_PACKAGES, _QUICK_ML_DTYPES, TOOLS]
    return BuildStep(f"py-{architecture.name}-{version}", inputs, build, "about 2 minutes")


def _copy_pure_python(installed: Path, site: Path) -> None:
    for package in _PURE_PACKAGES:
        origin = installed / "site" / package
        for source in [origin] if origin.is_file() else origin.rglob("*.py"):
            target = site / source.relative_to(installed / "site")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    shutil.copyfile(installed / NATIVE_MODULES, site / "tensorflow" / NATIVE_MODULES)


def _distribution(site: Path, name: str) -> metadata.Distribution:
    return next(iter(metadata.distributions(name=name, path=[str(site)])))


def _add_protobuf(
    site: Path, architecture: Architecture, suite: _Suite, root: Path, scratch: Path
) -> None:
    """Debian's, if the wheel accepts it. Pure-Python protobuf would lose every NaN's payload."""
    protobuf = needs_of(site)["protobuf"]
    if protobuf.specifier.contains(_DEBIAN_PROTOBUF):
        return
    target = [
        f"--python-version={suite.python}",
        f"--platform=manylinux2014_{architecture.machine}",
    ]
    download(str(protobuf), "--only-binary=:all:", *target, into=scratch)
    unzip(next(scratch.glob("protobuf-*.whl")), root / _SITE)
    shutil.rmtree(root / _DEBIAN_SITE / "google")


def _add_ml_dtypes(
    cache: Cache, site: Path, architecture: Architecture, suite: _Suite, root: Path, scratch: Path
) -> None:
    """It has no s390x wheel, so compile a version that TensorFlow's wheel accepts."""
    accepts_quick = needs_of(site)["ml-dtypes"].specifier.contains(_QUICK_ML_DTYPES)
    version = _QUICK_ML_DTYPES if accepts_quick else _distribution(site, "ml_dtypes").version
    download(f"ml_dtypes=={version}", "--no-binary=ml_dtypes", into=scratch)
    source, headers = scratch / "source", scratch / "headers"
    untar(next(scratch.glob("ml_dtypes-*.tar.gz")), source)
    headers.mkdir()
    development = {suite.name: [f"libpython{suite.python}-dev", "pybind11-dev"]}
    unpack_packages(cache, architecture, development, headers)

    package = root / _SITE / "ml_dtypes"
    package.mkdir()
    for module in (source / "ml_dtypes").glob("*.py"):
        shutil.copyfile(module, package / module.name)
    extension = re.findall(
        r"from ml_dtypes\.(\w+) import bfloat16", (package / "__init__.py").read_text()
    )[0]
    numpy_headers = next(root.glob("usr/**/include/numpy/arrayobject.h")).parent.parent
    includes = [source, source / "ml_dtypes", source / "third_party/eigen", numpy_headers]
    includes += [headers / "usr/include", headers / f"usr/include/python{suite.python}"]
    clang = compiler(cache, architecture)
    flags = ["-std=c++17", "-fPIC", "-fvisibility=hidden", *(f"-I{path}" for path in includes)]
    for file in source.glob("ml_dtypes/_src/*.cc"):
        run([*clang, *flags, "-c", file], cwd=scratch, doing="compile ml_dtypes")
    output = ["-shared", "-s", "-o", str(package / f"{extension}.so")]
    run([*clang, *scratch.glob("*.o"), *output], doing="link ml_dtypes")


def _write_byte_code(cache: Cache, worker: Program) -> None:
    """Start the worker once. That proves the root, and later starts take a fifth of the time."""
    command, env = worker.placed(worker.folders)
    emulator = [cache.get(QEMU) / "qemu"] if worker.architecture == S390X else []
    run(
        [*emulator, *command],
        env={**env, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""},
        stdin=python_worker_text("py", {}),
        doing=f"import TensorFlow's Python on {worker.architecture.name}",
    )
