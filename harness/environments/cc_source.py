"""TensorFlow's C++ source, and the third-party source and headers that it compiles against."""

import hashlib
import os
import shutil
from pathlib import Path

from harness.environments.cache import BuildStep, Cache, scratch_in
from harness.environments.commands import run, untar, unzip
from harness.environments.debian import download_source
from harness.environments.toolchain import TOOLS, sysroot
from harness.environments.wheels import download
from harness.errors import BadInputError, SetupError
from harness.values.architectures import S390X

VERSION = "2.14.1"
SOURCE_SETTING = "TF_CROSSARCH_CC_SOURCE"
_TARBALL_SHA256 = "9dfff0627def4e999f66a80d0fb57fd0651d12d525dcd67d6c24f1e9bca72b93"
_WHEEL_SHA256 = "7f9d705b4d57acc5835de9d926515a70535e3a178a89ad59f0d380503b69f705"
_SOURCE_REMEDY = (
    f"If Debian no longer has TensorFlow {VERSION}, set {SOURCE_SETTING} to a tarball or a git "
    f"checkout of v{VERSION}."
)
_WHEEL_HEADERS = ("Eigen/", "unsupported/", "include/float8.h")
_PROTO_FOLDERS = """
    compiler/xla compiler/xla/service compiler/xla/stream_executor core/example core/framework
    core/grappler/costs core/lib/core core/profiler/protobuf core/protobuf core/protobuf/tpu
    core/util tsl/profiler/protobuf tsl/protobuf
""".split()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _verify(file: Path, sha256: str, remedy: str) -> None:
    if (actual := _sha256(file)) != sha256:
        raise SetupError(f"{file.name} has SHA-256 {actual}, not {sha256}. {remedy}")


def tensorflow_source() -> BuildStep:
    """A folder that holds the pristine `tensorflow/` and `third_party/`."""
    local = Path(os.environ[SOURCE_SETTING]).absolute() if os.environ.get(SOURCE_SETTING) else None
    if local is None:
        identity = _TARBALL_SHA256
    elif local.is_file():
        identity = _sha256(local)
    elif (local / ".git").exists():
        identity = run(["git", "-C", local, "rev-parse", "HEAD"], doing=f"read {local}")
    else:
        raise BadInputError(f"{SOURCE_SETTING} is {local}, which is no tarball or git checkout")

    def build(cache: Cache, folder: Path) -> None:
        with scratch_in(folder) as scratch:
            if local is None:
                tarball = download_source(cache, "sid", "tensorflow", scratch, _SOURCE_REMEDY)
                _verify(tarball, _TARBALL_SHA256, _SOURCE_REMEDY)
            elif local.is_dir():
                tarball = scratch / "checkout.tar"
                archive = ["archive", "--prefix=source/", f"--output={tarball}", "HEAD"]
                run(["git", "-C", local, *archive], doing=f"copy {local}")
            else:
                tarball = local
            untar(tarball, folder)
        if not (folder / "tensorflow/tsl/util/byte_swap_array.cc").exists():
            raise BadInputError(
                f"{SOURCE_SETTING} is {local}, which is not TensorFlow 2.14's source"
            )

    return BuildStep("cc-source", identity, build, "about 20 seconds")


def third_party() -> BuildStep:
    """Abseil, RE2, Eigen and the generated proto code."""
    source = tensorflow_source()

    def build(cache: Cache, folder: Path) -> None:
        with scratch_in(folder) as scratch:
            # Debian's Abseil binaries have a string_view of their own, which TensorFlow rejects.
            for package in "abseil", "re2":
                untar(download_source(cache, "trixie", package, scratch), folder / package)
            _unpack_eigen(scratch, folder / "eigen")
        _generate_protos(cache, cache.get(source), folder / "generated")

    return BuildStep(
        "cc-third-party", [source, _WHEEL_SHA256, _PROTO_FOLDERS], build, "about 40 seconds"
    )


def _unpack_eigen(scratch: Path, into: Path) -> None:
    """The release's wheel has the very Eigen and float8.h that the release was built with."""
    target = ["--python-version=3.11", "--platform=manylinux2014_x86_64", "--only-binary=:all:"]
    download(f"tensorflow-cpu=={VERSION}", *target, into=scratch)
    wheel = next(scratch.glob("*.whl"))
    _verify(wheel, _WHEEL_SHA256, "The download is damaged: try again.")
    wanted = tuple(f"tensorflow/include/{name}" for name in _WHEEL_HEADERS)
    unzip(wheel, scratch, lambda name: name.startswith(wanted))
    shutil.move(scratch / "tensorflow/include", into)


def _generate_protos(cache: Cache, source: Path, into: Path) -> None:
    into.mkdir()
    protos = [
        proto.relative_to(source)
        for folder in _PROTO_FOLDERS
        for proto in (source / "tensorflow" / folder).glob("*.proto")
    ]
    includes = ["-I.", f"-I{cache.get(sysroot(S390X))}/usr/include"]
    protoc = cache.get(TOOLS) / "run/protoc"
    run([protoc, *includes, f"--cpp_out={into}", *protos], cwd=source, doing="generate proto code")
