"""The `py` subject: a wheel's own Python files on Debian's CPython and NumPy."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from harness.cache.store import BuildStep, Cache, scratch_in
from harness.debian.packages import unpack_packages
from harness.debian.toolchain import QEMU, TOOLS, sysroot
from harness.host import run
from harness.protocol.programs import READ_WORKER, Program, on_own_loader, python_worker_text
from harness.subjects.py.native_packages import VERSIONS, NativePackages
from harness.values.architectures import S390X, Architecture
from harness.wheels.releases import version_of
from harness.wheels.wheel import NATIVE_MODULES, is_on_numpy_2, wheel

_SITE = "opt/site"
_DEBIAN_SITE = "usr/lib/python3/dist-packages"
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
        unpack_packages(cache, architecture, suite.packages(architecture), root)
        installed = cache.get(wheel(pin))
        _copy_pure_python(installed, root / _SITE)
        with scratch_in(root) as scratch:
            native = NativePackages(cache, architecture, suite.name, suite.python, root, scratch)
            if native.add_protobuf(installed / "site", root / _SITE):
                shutil.rmtree(root / _DEBIAN_SITE / "google")
            native.add_ml_dtypes(installed / "site", root / _SITE)
        _write_byte_code(cache, program(root, architecture, version))

    inputs = [wheel(pin), suite.packages(architecture), _PURE_PACKAGES, VERSIONS, TOOLS]
    needs = [wheel(pin), TOOLS, sysroot(architecture), *([QEMU] if architecture == S390X else [])]
    title = f"the wheel's Python for {architecture.name}"
    return BuildStep(f"py-{architecture.name}-{version}", inputs, build, title, 45, needs)


def _copy_pure_python(installed: Path, site: Path) -> None:
    for package in _PURE_PACKAGES:
        origin = installed / "site" / package
        for source in [origin] if origin.is_file() else origin.rglob("*.py"):
            target = site / source.relative_to(installed / "site")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    shutil.copyfile(installed / NATIVE_MODULES, site / "tensorflow" / NATIVE_MODULES)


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
