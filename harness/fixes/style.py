"""Lays out the changed lines of C++ as upstream's clang-format does."""

import difflib

from harness.cache.store import Cache
from harness.debian.packages import debian_root
from harness.debian.toolchain import TOOLS
from harness.host import run
from harness.values.architectures import AMD64

_CLANG_FORMAT = debian_root("clang-format", AMD64, "clang-format-16")
# Upstream orders its includes by a rule that clang-format does not know.
_STYLE = "{BasedOnStyle: Google, DerivePointerAlignment: false, SortIncludes: Never}"


def formatted(cache: Cache, old: str, new: str) -> str:
    changes = difflib.SequenceMatcher(None, old.splitlines(), new.splitlines(), False).get_opcodes()
    lines = [
        f"--lines={start + 1}:{end}"
        for kind, _, _, start, end in changes
        if kind != "equal" and end > start
    ]
    if not lines:
        return new
    tools = cache.get(TOOLS)  # It runs on the compiler's loader and libraries.
    libraries = f"{tools}/lib/x86_64-linux-gnu:{tools}/usr/lib/x86_64-linux-gnu"
    command = [f"{tools}/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", "--library-path", libraries]
    command += [f"{cache.get(_CLANG_FORMAT)}/usr/lib/llvm-16/bin/clang-format", f"--style={_STYLE}"]
    return run([*command, "--assume-filename=x.cc", *lines], stdin=new.encode(), doing="format C++")
