"""Whose fault it is: ours is an error, and TensorFlow's is excused only as it was predicted."""

import shutil

import pytest

from harness.engine.ledger_names import read_ledger
from harness.engine.pool import WorkerPool
from harness.errors import WorkerLostError
from harness.judging.ledger import STOCK_LEDGER
from harness.patches.edit_rules import Change, Edit
from harness.protocol import programs
from harness.values.cells import Verdict
from tests.end_to_end.test_judging_rules import INT32, patched, run
from tests.released.test_promises import RELEASES

pytestmark = pytest.mark.s390x
MALFORMED = "const_malformed_model[int64-tensor_content-function-full-amd64-to-{}]"
NULL_WRITE = "*static_cast<volatile int*>(nullptr) = 1;"
OPENING = "        self._file = io.FileIO(path)"


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("native_behaviour.py", OPENING, "        no_such_name"),
        ("native_behaviour.py", OPENING, "        raise OSError('Cannot parse file')"),
        ("native_behaviour.py", "path: str, _buffer_size: int", "path: str"),
        ("native_behaviour.py", "def tell(", "def told("),
    ],
    ids=["NameError", "a likely error", "wrong arguments", "missing method"],
)
def test_a_fault_in_a_stand_in_is_an_error(pool, tmp_path, monkeypatch, file, old, new):
    monkeypatch.setattr(programs, "WORKERS", shutil.copytree(programs.WORKERS, tmp_path / "copy"))
    planted = tmp_path / "copy/python" / file
    planted.write_text(planted.read_text().replace(old, new))
    with WorkerPool(pool.settings) as faulty:
        faulty.connection = lambda name, _peer=None: (
            pool.connection(name) if name == "full-amd64" else WorkerPool.connection(faulty, name)
        )
        cells = MALFORMED.format("py-s390x"), INT32.format("full-amd64", "py-s390x")
        assert [run(faulty, cell).result.verdict for cell in cells] == [Verdict.ERROR] * 2


def test_a_bad_access_in_our_own_cpp_is_an_error(pool):
    ours = f'#include "{programs.WORKERS}/cc/serving/wire.h"\nnamespace xarch {{'
    ours += f"XARCH_OPERATION(planted) {{ {NULL_WRITE} return {{}}; }} }}\n"
    change = Change("ours", "", (Edit("cc/saved_model/reader.cc", r"\Z", ours),))
    with patched(pool, change) as faulty, pytest.raises(WorkerLostError, match="own code"):
        faulty.connection("cc-s390x").request({"operation": "planted"})


@pytest.mark.parametrize("ledger", [STOCK_LEDGER, *(each / "ledger.toml" for each in RELEASES)])
def test_a_crash_in_place_of_a_known_refusal_fails(pool, ledger):
    cell = "op_bitcast[complex128-to_uint8-full-amd64-to-cc-s390x]"
    before_the_refusal = Edit(
        "tsl/util/byte_swap_array.cc", r"return absl::UnimplementedError", rf"{NULL_WRITE} \g<0>"
    )
    assert run(pool, cell).result.verdict is Verdict.KNOWN
    with patched(pool, Change("null", "", (before_the_refusal,))) as faulty:
        result = run(faulty, cell, read_ledger(ledger)).result
    assert (result.verdict, result.problem.difference.cause) == (Verdict.FAIL, "TensorFlow crashed")


@pytest.mark.parametrize(
    ("raised", "observed"),
    [("NotImplementedError", "another kind: not implemented"), ("no_such_name", "NameError")],
)
def test_both_sides_must_refuse_in_the_same_way(pool, raised, observed):
    on_s390x = f"\\g<0>\\1  if sys.byteorder == 'big': raise {raised}()\n"
    edit = Edit(
        "python/saved_model/loader_impl.py",
        r"^( +)except message.DecodeError.*\n",
        on_s390x,
        after="def parse_saved_model[(]",
    )
    with patched(pool, Change("other", "", (edit,))) as faulty:
        result = run(faulty, MALFORMED.format("py-s390x")).result
    assert result.verdict is Verdict.FAIL
    assert observed in result.problem.difference.observed


def test_a_nan_is_quieted_only_where_tensorflows_own_loader_does_it(pool):
    cell = "const_saved_model[complex64-typed-{}-full-amd64-to-py-s390x]"
    verdicts = [run(pool, cell.format(at)).result.verdict for at in ("function", "top_level")]
    assert verdicts == [Verdict.PASS, Verdict.KNOWN]


def test_a_message_does_not_give_away_the_home_folder(pool, monkeypatch):
    monkeypatch.setenv("TF_CROSSARCH_CACHE", str(pool.subjects.cache.root))
    monkeypatch.setenv("HOME", str(pool.subjects.cache.root.parent))
    names_a_file = Edit(
        "python/saved_model/load.py", r"sys.byteorder == .big.", r"\g<0> and int(os.__file__)"
    )
    with patched(pool, Change("path", "", (names_a_file,))) as faulty:
        refused = run(faulty, INT32.format("full-amd64", "py-s390x")).result
    assert "~/" in refused.problem.difference.observed
    assert str(pool.subjects.cache.root) not in repr(refused)
