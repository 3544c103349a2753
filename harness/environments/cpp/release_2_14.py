"""TensorFlow 2.14.1, which Debian has as a package, and the libraries of its time."""

import os
import shutil
from pathlib import Path

from harness.environments.cache import BuildStep, Cache, scratch_in
from harness.environments.commands import run, untar, unzip
from harness.environments.cpp.libraries import FOLDER, Libraries
from harness.environments.debian.tarballs import Tarball, download_source, downloaded, sha256_of
from harness.environments.pip import download
from harness.errors import BadInputError, SetupError

VERSION = "2.14.1"
SOURCE_SETTING = "TF_CROSSARCH_CC_SOURCE"
_TARBALL = Tarball(
    "sid",
    "tensorflow_2.14.1+dfsg.orig.tar.xz",
    55936404,
    "9dfff0627def4e999f66a80d0fb57fd0651d12d525dcd67d6c24f1e9bca72b93",
)
_WHEEL_SHA256 = "7f9d705b4d57acc5835de9d926515a70535e3a178a89ad59f0d380503b69f705"
_SOURCE_REMEDY = f"Or set {SOURCE_SETTING} to a tarball or a git checkout of v{VERSION}."
_WHEEL_HEADERS = ("Eigen/", "unsupported/", "include/float8.h")
_INCLUDES = ("abseil", "eigen", "flatbuffers/include", "fp16/include", "re2", "ruy")


def has_its_layout(root: Path) -> bool:
    """Later trees have TSL and XLA below `third_party/`."""
    return (root / "tensorflow/tsl/util/byte_swap_array.cc").exists()


def source() -> BuildStep:
    """A folder that holds the pristine `tensorflow/` and `third_party/`."""
    local = Path(os.environ[SOURCE_SETTING]).absolute() if os.environ.get(SOURCE_SETTING) else None
    if local is None:
        identity = _TARBALL.sha256
    elif local.is_file():
        identity = sha256_of(local)
    elif (local / ".git").exists():
        identity = run(["git", "-C", local, "rev-parse", "HEAD"], doing=f"read {local}")
    else:
        raise BadInputError(f"{SOURCE_SETTING} is {local}, which is no tarball or git checkout")

    def build(cache: Cache, folder: Path) -> None:
        if local is None:
            with downloaded(cache, _TARBALL, _SOURCE_REMEDY) as tarball:
                untar(tarball, folder)
        elif local.is_dir():
            with scratch_in(folder) as scratch:
                archive = ["archive", "--prefix=source/", f"--output={scratch}/all.tar", "HEAD"]
                run(["git", "-C", local, *archive], doing=f"copy {local}")
                untar(scratch / "all.tar", folder)
        else:
            untar(local, folder)
        if not has_its_layout(folder):
            raise BadInputError(
                f"{SOURCE_SETTING} is {local}, which is not TensorFlow 2.14's source. "
                "--xarch-cc takes a later tree."
            )

    return BuildStep("cc-source", identity, build, "about 20 seconds")


def _fetch_libraries(cache: Cache, folder: Path) -> None:
    (folder / FOLDER).mkdir()
    with scratch_in(folder) as scratch:
        # Debian's Abseil binaries have a string_view of their own, which TensorFlow rejects.
        # The rest are TFLite's, whose generated schema holds FlatBuffers to this very release.
        for package in "abseil", "re2", "flatbuffers", "fp16", "ruy":
            untar(download_source(cache, "trixie", package, scratch), folder / FOLDER / package)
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


LIBRARIES = Libraries(
    BuildStep("cc-libraries", [_WHEEL_SHA256, _INCLUDES], _fetch_libraries, "about 30 seconds"),
    includes=_INCLUDES,
    link_flags=("-l:libprotobuf.a", "-lnsync_cpp"),
    has_protobuf=False,
)
