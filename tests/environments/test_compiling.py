"""The real compiler, in a cache that has the tools and sources but no object."""

import os
import signal
import subprocess
import sys

import pytest
from harness.environments.cc_compiler import ObjectStore
from harness.environments.cc_flags import UNOPTIMISED, flags_for
from harness.environments.cc_source import tensorflow_source, third_party

from harness.environments import cc
from harness.environments.cache import Cache
from harness.environments.toolchain import TOOLS, sysroot
from harness.values.architectures import S390X
from tests.processes import INTERRUPTIBLE, eventually, processes_with

SOURCES = [name for name in cc.listed("linked") if name.startswith("abseil/")]
COMPILE = f"""
from harness.values.architectures import S390X
from harness.environments.cache import Cache
from harness.environments.cc_compiler import ObjectStore
ObjectStore(Cache(), S390X).compile({SOURCES})
"""


@pytest.fixture
def cache(pool, tmp_path):
    for step in tensorflow_source(), third_party(), TOOLS, sysroot(S390X):
        (tmp_path / step.folder_name).symlink_to(pool.subjects.cache.get(step))
    return Cache(tmp_path)


def times(paths):
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.mark.s390x
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_compile_leaves_no_process_and_resumes(cache, ending):
    env = os.environ | {"TF_CROSSARCH_CACHE": str(cache.root)}
    build = subprocess.Popen([*INTERRUPTIBLE, sys.executable, "-c", COMPILE], env=env)
    eventually(lambda: len(list(cache.root.glob("objects-*/abseil/**/*.json"))) > 3)
    build.send_signal(ending)
    assert build.wait() != 0
    eventually(lambda: not processes_with(str(cache.root)))
    records = [path for path in cache.root.glob("objects-*/abseil/**/*.json") if path.read_text()]
    done = times(record.with_suffix(".o") for record in records)
    (store,) = cache.root.glob("objects-*")
    sources = [*(str(path.relative_to(store).with_suffix("")) for path in done), *SOURCES[:2]]
    objects = ObjectStore(cache, S390X).compile(list(set(sources)))
    assert all(path.read_bytes().startswith(b"\x7fELF") for path in objects.values())
    assert times(done) == done


@pytest.mark.s390x
def test_a_damaged_object_alone_is_compiled_again(cache):
    damaged, other = ObjectStore(cache, S390X).compile(SOURCES[:2]).values()
    whole, before = damaged.read_bytes(), times([other])
    damaged.write_bytes(whole[:-1] + b"!")
    ObjectStore(cache, S390X).compile(SOURCES[:2])
    assert (damaged.read_bytes(), times([other])) == (whole, before)


def test_the_code_under_test_is_optimised():
    under_test = "swap tensor_bundle saved_model literal tensor.cc slice decode_raw constant_op"
    for part in under_test.split():
        sources = [name for name in cc.listed("linked") if part in name]
        assert sources
        assert not [name for name in sources if UNOPTIMISED[0] in flags_for(name, False)]
