"""The real compiler, in a cache that has the tools and sources but no object."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cache.store import Cache
from harness.cpp.file_lists import listed
from harness.cpp.flags import RuntimeOptions
from harness.cpp.linking import Linker, UnbuildableError
from harness.cpp.objects import ObjectStore, Options
from harness.cpp.recipe import Contents
from harness.cpp.sources import TREE, TREE_INCLUDES, Sources
from harness.cpp.trees import choose_tree
from harness.debian.toolchain import QEMU, TOOLS, sysroot
from harness.probes.changes import ChangedCode
from harness.subjects.cc.recipe import Runtime
from harness.values.architectures import S390X
from tests.processes import INTERRUPTIBLE, eventually, processes_with

pytestmark = pytest.mark.s390x
PLAIN = Options(("-O0",))
MAIN = "tensorflow/main.cc"
PROGRAM = {
    MAIN: '#include "tensorflow/far.h"\nint main() { return Far(); }\n',
    "tensorflow/far.h": "int Far();\n",
    "tensorflow/moved/here.cc": '#include "tensorflow/far.h"\nint Far() { return 7; }\n',
    "tensorflow/unused.cc": "#error never compiled\n",
}
SLOW = {f"tensorflow/{n}.cc": f"#include <regex>\nint f{n};\n" for n in range(12)}


@pytest.fixture
def cache(pool, tmp_path):
    for step in TOOLS, sysroot(S390X):
        (tmp_path / step.folder_name).symlink_to(pool.subjects.cache.get(step))
    return Cache(tmp_path)


def store_of(cache, files=(), probes=None):
    root = cache.root / "tree"
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(files[name])
    return ObjectStore(cache, S390X, Sources({TREE: [root]}, TREE_INCLUDES), probes)


def objects(store, sources):
    return [made.path for made in store.compile(dict.fromkeys(sources, PLAIN)).values()]


def link(store, options=PLAIN):
    return Linker(store, lambda _: options, ["-static"]).link([MAIN], store.cache.root / "program")


def times(paths):
    return {path: path.stat().st_mtime_ns for path in paths}


def test_a_link_finds_a_file_wherever_it_has_moved_and_a_change_compiles_its_readers(cache):
    first = link(store_of(cache, PROGRAM))
    assert list(first) == [MAIN, "tensorflow/moved/here.cc"]
    second = link(store_of(cache, {MAIN: PROGRAM[MAIN] + "// more\n"}))
    third = link(store_of(cache, {"tensorflow/far.h": "int Far(void);\n"}))
    assert [second[name].path == first[name].path for name in first] == [False, True]
    assert [third[name].path == second[name].path for name in first] == [False, False]


@pytest.mark.parametrize(
    ("call", "header", "body"),
    [
        ("lib::Far", "namespace lib { int Far(); }", "namespace lib { int Far() { return 7; } }"),
        (
            "OF(Far)",
            '#define OF(x) x##_lts_20240722\nextern "C" int OF(Far)();',
            "int OF(Far)() { return 7; }",
        ),
    ],
    ids=["in a namespace", "with a release's suffix"],
)
def test_a_link_finds_a_definition_in_an_included_part(cache, call, header, body):
    files = {
        MAIN: PROGRAM[MAIN].replace("Far", call),
        "tensorflow/far.h": f"{header}\n",
        "tensorflow/far.cc": '#include "tensorflow/far.h"\n#include "tensorflow/far_elf.inc"\n',
        "tensorflow/far_elf.inc": f"{body}\n",
    }
    assert set(link(store_of(cache, files))) == {MAIN, "tensorflow/far.cc"}


def test_a_symbol_that_nothing_defines_is_named(cache):
    with pytest.raises(UnbuildableError, match=r"main.cc needs Far\(\)"):
        link(store_of(cache, PROGRAM | {"tensorflow/moved/here.cc": ""}))


A, B = "tensorflow/a.cc", "tensorflow/b.cc"


def link_as_a_group(cache, a, b):
    files = {MAIN: "int B();\nint main() { return B(); }\n", A: a, B: b}
    linker = Linker(store_of(cache, files), lambda _: PLAIN, ["-static"])
    return linker.link([MAIN], cache.root / "program", [A, B], [(A, B)])


@pytest.mark.parametrize(
    ("a", "is_one_object"), [("#define SEVEN 8\n", True), ("static int seven;\n", False)]
)
def test_a_group_means_what_its_files_mean_or_falls_apart(cache, pool, a, is_one_object):
    b = "#ifndef SEVEN\n#define SEVEN 7\n#endif\n"
    b += "static int seven = SEVEN;\nint B() { return seven; }\n"
    linked = link_as_a_group(cache, a, b)
    assert (linked[A].path == linked[B].path) == is_one_object
    assert subprocess.call([pool.subjects.cache.get(QEMU) / "qemu", cache.root / "program"]) == 7


def test_a_file_that_cannot_be_linked_does_not_take_its_group_with_it(cache):
    linked = link_as_a_group(cache, "int Absent();\nint a = Absent();\n", "int B() { return 7; }\n")
    assert set(linked) == {MAIN, B}


def test_the_lists_have_every_file_of_the_stock_workers(pool):
    """Otherwise run `scripts/write_file_lists.py`."""
    for name in "cc", "lite":
        contents = Contents.of(pool.subjects.cache.get(pool.subjects[name].build_step(S390X)))
        linked = {n for n in contents.linked if not n.startswith("worker/")}
        # An earlier build for amd64 leaves this one on the list that the cache remembers.
        assert {Path(n).name for n in linked ^ {*listed(name)}} <= {"unscaledcycleclock.cc"}
        assert sum(map(len, contents.groups)) > len(contents.linked) / 2


HOOK = '#include <cstdio>\nextern "C" void xarch_ran(char* probe) { puts(probe + 1); }\n'
PROBED = """\
#include <string>


constexpr bool kLittleEndian = false;
template <class T> T Unused(T t) { return t; } // changed
int main(int count, char**) {
  std::string text = count > 1 && kLittleEndian ? "a" : "b"; // changed
  if (kLittleEndian) { // changed
    text += "c"; // changed
  }
  if (count == 1) {
    text += "d";
  } else if (count == 2) { // changed
    text += "e";
  }
  switch (count) {
    case 0: // changed
      return 3; // changed
    case 1: // changed
    case 2:
      break; // changed
  }
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_probes_report_just_the_cpp_lines_that_run(cache, pool, level):
    code = ChangedCode(MAIN, PROBED.replace("// changed", "").encode(), PROBED.encode())
    link(
        store_of(cache, {MAIN: PROBED, "tensorflow/hook.cc": HOOK}, {MAIN: code.probes}),
        Options((level,)),
    )
    qemu = pool.subjects.cache.get(QEMU) / "qemu"
    met = subprocess.check_output([qemu, cache.root / "program"], text=True).split()
    file = code.coverage({"here": met})
    assert (file.ran["here"], file.not_run) == ((7, 8, 19, 21), [5, 9, 13, 17, 18])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_compile_leaves_no_process_and_resumes(cache, ending):
    store_of(cache, SLOW)
    env = os.environ | {"TF_CROSSARCH_CACHE": str(cache.root)}
    text = f"from {__name__} import *; objects(store_of(Cache()), SLOW)"
    build = subprocess.Popen([*INTERRUPTIBLE, sys.executable, "-c", text], env=env)
    eventually(lambda: len(list(cache.root.glob("objects-*/*/*.json"))) > 1)
    build.send_signal(ending)
    assert build.wait() != 0
    eventually(lambda: not processes_with(str(cache.root)))
    done = times(record.with_suffix(".o") for record in cache.root.glob("objects-*/*/*.json"))
    assert all(path.read_bytes().startswith(b"\x7fELF") for path in objects(store_of(cache), SLOW))
    assert times(done) == done


def test_a_damaged_object_alone_is_compiled_again(cache):
    sources = [MAIN, "tensorflow/moved/here.cc"]
    damaged, other = objects(store_of(cache, PROGRAM), sources)
    whole, before = damaged.read_bytes(), times([other])
    damaged.write_bytes(whole[:-1] + b"!")
    objects(store_of(cache), sources)
    assert (damaged.read_bytes(), times([other])) == (whole, before)


def test_the_code_that_swaps_is_optimised(pool):
    cache = pool.subjects.cache
    tree = choose_tree(cache)
    linked = Contents.of(cache.get(Runtime(cache, tree).stock(S390X))).linked
    for part in "byte_swap_", "tensor_bundle.cc", "saved_model/reader.cc", "framework/tensor.cc":
        sources = [name for name in linked if part in name]
        assert sources
        assert all("-O1" in RuntimeOptions(tree.version, S390X)(name).flags for name in sources)


def test_an_object_that_reads_headers_of_the_cache_serves_after_a_move(cache, tmp_path_factory):
    def compiled(cache):
        options = Options(("-O0", f"-isystem{cache.root}/headers"))
        path = store_of(cache).compile({MAIN: options})[MAIN].path
        return path.relative_to(cache.root), path.stat().st_mtime_ns

    store_of(cache, PROGRAM)
    before = compiled(cache)
    assert compiled(Cache(cache.root.rename(tmp_path_factory.mktemp("moved")))) == before
