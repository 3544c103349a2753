"""What a few kernels need that the others do not: a library, or to be built as for a server."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

from harness.cache.store import BuildStep, Cache, scratch_in
from harness.cpp.objects import Options
from harness.debian.packages import debian_root
from harness.errors import SetupError
from harness.host import run
from harness.values.architectures import Architecture
from harness.wheels.pip import download

_DUCC = "ducc0==0.33.0"
_DUCC_SHA256 = "5214b7a888f522158bef6ec6979608d5035accd53776be30ac16778078c1a4fa"
_USES_DUCC = "tensorflow/core/kernels/fft_ops.cc"
_USES_SQLITE = re.compile(r"tensorflow/core/(kernels/summary_kernels|summary/|lib/db/)")
# The flag leaves their kernels out, though they need no Grappler.
_NOT_MOBILE = re.compile(
    r"tensorflow/core/kernels/(lrn_op|data/(dataset_ops|finalize_dataset_op|model_dataset_op))\.cc"
)
_WANTS_C_MATHS = "tensorflow/core/kernels/uniform_quant_ops/math_utils.cc"
# On amd64 alone their header has code for pluggable devices, which needs StreamExecutor.
_PLUGGABLE = re.compile(r"tensorflow/core/kernels/(list_kernels|ragged_tensor_to_tensor_op)\.cc")
_PROTO_POOL = "tensorflow/core/util/proto/local_descriptor_pool_registration.cc"
ALSO_REGISTERED = {"DecodeProtoV2": _PROTO_POOL, "EncodeProto": _PROTO_POOL}
"""For an op, a file that its kernel needs and that no symbol leads to."""


def options_for(source: str, usual: Options, cache: Cache, architecture: Architecture) -> Options:
    if source == _USES_DUCC:
        return replace(usual, flags=(*usual.flags, "-fexceptions", f"-I{cache.get(_ducc())}"))
    if _USES_SQLITE.match(source):
        headers = cache.get(sqlite(architecture)) / "usr/include"
        return replace(usual, flags=(*usual.flags, f"-isystem{headers}"))
    if _NOT_MOBILE.fullmatch(source):
        return replace(usual, prelude=f"{usual.prelude}#undef IS_MOBILE_PLATFORM\n")
    if source == _WANTS_C_MATHS:
        return replace(usual, prelude=f"{usual.prelude}#include <math.h>\n")
    if _PLUGGABLE.fullmatch(source):
        return replace(usual, prelude=f"{usual.prelude}#define PLATFORM_CHROMIUMOS\n")
    return usual


def sqlite(architecture: Architecture) -> BuildStep:
    """The summary writers share a file with the one that writes to a database."""
    return debian_root(f"sqlite-{architecture.name}", architecture, "libsqlite3-dev")


def link_flags(cache: Cache, architecture: Architecture) -> list[str]:
    return [f"{cache.get(sqlite(architecture))}/usr/lib/{architecture.triple}/libsqlite3.a"]


def _ducc() -> BuildStep:
    """The library of FFTs, which Debian lacks. Its makers publish its source for Python."""

    def build(_: Cache, folder: Path) -> None:
        with scratch_in(folder) as scratch:
            download(_DUCC, "--no-binary=ducc0", into=scratch)
            (archive,) = scratch.glob("*.tar.gz")
            if hashlib.sha256(archive.read_bytes()).hexdigest() != _DUCC_SHA256:
                raise SetupError(f"{archive.name} does not have the SHA-256 {_DUCC_SHA256}")
            wanted = ["--strip-components=2", "--no-same-owner", "--wildcards", "*/src/ducc0"]
            run(["tar", "-xf", archive, "-C", folder, *wanted], doing=f"unpack {archive.name}")

    return BuildStep("ducc", _DUCC_SHA256, build)
