"""Current TensorFlow, and its libraries, as Debian's source of Chromium carries them."""

import datetime
import re
from pathlib import Path

from harness.cache.daily import asked_daily
from harness.cache.pins import pinned_by_the_night
from harness.cache.store import BuildStep, Cache, scratch_in
from harness.cpp.libraries import FOLDER, FOR_DELEGATE, FOR_TESTS, Libraries
from harness.debian.sorted_tarballs import narrowed
from harness.debian.tarballs import Tarball, current_tarball, downloaded
from harness.errors import SetupError
from harness.host import run

PINNED = Tarball(
    "bookworm",
    "chromium_150.0.7871.100.orig.tar.xz",
    941208512,
    "2d39244586a0e28242ea082777dbfa877e9d374e62bf9f2d86a92b0a142118cd",
)
ROOT = "source"
_ORIGIN = "origin.txt"
_NEWEST_SUITE = "bookworm-security"
_REMEDY = "Or choose another tree with --xarch-cc."
# Where each part lies below Chromium's third_party/, and where it goes.
_PARTS = {
    "tflite/README.chromium": _ORIGIN,
    "tflite/src/LICENSE": f"{ROOT}/LICENSE",
    "tflite/src/tensorflow": f"{ROOT}/tensorflow",
    "tflite/src/third_party/xla/xla": f"{ROOT}/third_party/xla/xla",
    "tflite/src/third_party/xla/third_party/tsl": f"{ROOT}/third_party/xla/third_party/tsl",
    "abseil-cpp/absl": f"{FOLDER}/abseil/absl",
    "eigen3/src": f"{FOLDER}/eigen",
    "ml_dtypes/src": f"{FOLDER}/ml_dtypes",
    "protobuf/src": f"{FOLDER}/protobuf",
    "protobuf/third_party/utf8_range": f"{FOLDER}/utf8_range",
    "re2/src/re2": f"{FOLDER}/re2/re2",
    "re2/src/util": f"{FOLDER}/re2/util",
    "snappy/src": f"{FOLDER}/snappy",
    # TFLite's.
    "fft2d": f"{FOLDER}/third_party/fft2d",
    "flatbuffers/src/include": f"{FOLDER}/flatbuffers/include",
    "flatbuffers/src/src": f"{FOLDER}/flatbuffers/src",
    "fp16/src/include": f"{FOLDER}/fp16",
    "ruy/src/ruy": f"{FOLDER}/ruy/ruy",
    "googletest/src": f"{FOR_TESTS}/googletest",
    "google_benchmark/src": f"{FOR_TESTS}/benchmark",
    "xnnpack/build_identifier.c": f"{FOR_DELEGATE}/xnnpack/build_identifier.c",
    "xnnpack/src/gen/scalar_microkernels.bzl": f"{FOR_DELEGATE}/xnnpack/scalar_microkernels.bzl",
    "xnnpack/src/include": f"{FOR_DELEGATE}/xnnpack/include",
    "xnnpack/src/src": f"{FOR_DELEGATE}/xnnpack/src",
    "pthreadpool/src/include": f"{FOR_DELEGATE}/pthreadpool/include",
    "pthreadpool/src/src": f"{FOR_DELEGATE}/pthreadpool/src",
    "fxdiv/src/include": f"{FOR_DELEGATE}/fxdiv/include",
}
_LEFT_OUT = """
    *.bin *.gif *.hlo *.jpg *.md *.mlir *.pb *.pbtxt *.png *.textproto *.tflite *_unittest.cc g3doc
    testdata eigen3/src/bench* eigen3/src/blas eigen3/src/demos eigen3/src/doc eigen3/src/*test
    eigen3/src/lapack googletest/src/*/test
    *.S *.in *-avx*.c *-fma3*.c *-hvx*.c *-neon*.c *-rvv*.c *-sse*.c *-wasm*.c
""".split()
_INCLUDES = tuple(
    "abseil eigen flatbuffers/include fp16 ml_dtypes protobuf re2 ruy snappy utf8_range".split()
)


def newest(cache: Cache) -> Tarball:
    name = PINNED.package
    return pinned_by_the_night(name, Tarball) or asked_daily(
        cache, name, Tarball, lambda: current_tarball(cache, _NEWEST_SUITE, name)
    )


def unpacked(tarball: Tarball) -> BuildStep:
    def build(cache: Cache, folder: Path) -> None:
        with downloaded(cache, tarball, _REMEDY) as file, scratch_in(folder) as scratch:
            projects = {f"third_party/{part.partition('/')[0]}" for part in _PARTS}
            archive = narrowed(file, projects, scratch / "narrowed.tar")
            options = ["--strip-components=2", "--no-same-owner", "--no-same-permissions"]
            options += [f"--exclude={pattern}" for pattern in _LEFT_OUT]
            options += ["--wildcards", "--no-wildcards-match-slash"]
            members = [f"chromium-*/third_party/{part}" for part in _PARTS]
            command: list[str | Path] = ["tar", "-xf", archive, "-C", scratch, *options, *members]
            run(command, doing=f"unpack {file.name}")
            for part, place in _PARTS.items():
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                (scratch / part).rename(folder / place)
        _restore_abseil_defaults(folder / FOLDER / "abseil/absl/base/options.h")

    title = f"TensorFlow's C++ source (a download of {tarball.size / 1e6:.0f} MB)"
    inputs = [tarball.sha256, _PARTS, _LEFT_OUT]
    return BuildStep("cc-tree", inputs, build, title, 40, gigabytes=2.5)


def libraries(tarball: Tarball) -> Libraries:
    return Libraries(unpacked(tarball), _INCLUDES)


def origin(folder: Path) -> tuple[str, datetime.date]:
    """The commit of TensorFlow that Chromium took, and its date."""
    fields = dict(re.findall(r"^(\w+): (\S+)$", (folder / _ORIGIN).read_text(), re.MULTILINE))
    try:
        return fields["Revision"], datetime.date.fromisoformat(fields["Date"])
    except (KeyError, ValueError) as error:
        raise SetupError(f"{folder / _ORIGIN} gives no revision and date. {_REMEDY}") from error


def _restore_abseil_defaults(options: Path) -> None:
    """Chromium turns on checks that abort where TensorFlow's own builds would carry on."""
    hardened = "#define ABSL_OPTION_HARDENED"
    options.write_text(options.read_text().replace(f"{hardened} 1", f"{hardened} 0"))
