"""TensorFlow 2.14.1, which Debian has as a package, and the libraries of its time."""

import shutil
from pathlib import Path

from harness.cache.store import BuildStep, Cache, scratch_in
from harness.cpp.libraries import FOLDER, FOR_TESTS, Libraries
from harness.debian.fetching import sha256_of
from harness.debian.tarballs import Tarball, current_tarball, downloaded
from harness.errors import SetupError
from harness.host import untar, unzip
from harness.wheels.pip import download

VERSION = "2.14.1"
_TARBALL = Tarball(
    "sid",
    "tensorflow_2.14.1+dfsg.orig.tar.xz",
    55936404,
    "9dfff0627def4e999f66a80d0fb57fd0651d12d525dcd67d6c24f1e9bca72b93",
)
_WHEEL_SHA256 = "7f9d705b4d57acc5835de9d926515a70535e3a178a89ad59f0d380503b69f705"
_SOURCE_REMEDY = f"Or give --xarch-cc a tarball or a git checkout of v{VERSION}."
_WHEEL_HEADERS = ("Eigen/", "unsupported/", "include/float8.h")
_INCLUDES = ("abseil", "eigen", "flatbuffers/include", "fp16/include", "re2", "ruy", "snappy")
# Debian's Abseil binaries have a string_view of their own, which TensorFlow rejects. TFLite's
# generated schema holds FlatBuffers to this very release.
_SOURCE_PACKAGES = {
    FOLDER: ("abseil", "flatbuffers", "fp16", "re2", "ruy", "snappy"),
    FOR_TESTS: ("benchmark", "googletest"),
}


def has_its_layout(root: Path) -> bool:
    """Later trees have TSL and XLA below `third_party/`."""
    return (root / "tensorflow/tsl/util/byte_swap_array.cc").exists()


def _fetch_source(cache: Cache, folder: Path) -> None:
    with downloaded(cache, _TARBALL, _SOURCE_REMEDY) as tarball:
        untar(tarball, folder)


def _fetch_libraries(cache: Cache, folder: Path) -> None:
    for place, packages in _SOURCE_PACKAGES.items():
        (folder / place).mkdir()
        for package in packages:
            with downloaded(cache, current_tarball(cache, "trixie", package)) as tarball:
                untar(tarball, folder / place / package)
    with scratch_in(folder) as scratch:
        _unpack_eigen(scratch, folder / FOLDER / "eigen")


def _unpack_eigen(scratch: Path, into: Path) -> None:
    """The release's wheel has the very Eigen and float8.h that the release was built with."""
    target = ["--python-version=3.11", "--platform=manylinux2014_x86_64", "--only-binary=:all:"]
    download(f"tensorflow-cpu=={VERSION}", *target, into=scratch)
    wheel = next(scratch.glob("*.whl"))
    if (actual := sha256_of(wheel)) != _WHEEL_SHA256:
        raise SetupError(f"{wheel.name} has SHA-256 {actual}, not {_WHEEL_SHA256}: try again")
    wanted = tuple(f"tensorflow/include/{name}" for name in _WHEEL_HEADERS)
    unzip(wheel, scratch, lambda name: name.startswith(wanted))
    shutil.move(scratch / "tensorflow/include", into)


SOURCE = BuildStep("cc-source", _TARBALL.sha256, _fetch_source, "TensorFlow's C++ source", 10)
LIBRARIES = Libraries(
    BuildStep(
        "cc-libraries",
        [_WHEEL_SHA256, _INCLUDES],
        _fetch_libraries,
        f"the libraries of {VERSION}",
        15,
    ),
    includes=_INCLUDES,
    link_flags=("-l:libprotobuf.a", "-lnsync_cpp"),
    has_protobuf=False,
    fits_the_lists=False,
)
