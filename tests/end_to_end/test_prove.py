"""`prove` as a contributor uses it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.patches.edit_rules import MUTANTS, Change, Edit, originals_of
from harness.reports.folder import read_report
from tests.end_to_end.commands import command

pytestmark = pytest.mark.s390x
SWAP = "tensorflow/core/util/tensor_bundle/byte_swap_tensor.cc"
COMPLEX = "const_saved_model[complex128-tensor_content-function-full-amd64-to-cc-s390x]"
CC_ALONE = "checkpoint_tensors[int32-v2-cc-s390x-to-cc-s390x]"
NO_CC = "const_saved_model[int32-tensor_content-function-full-amd64-to-py-s390x]"
A_LINE_FOR_EACH_DTYPE = Change(
    "overrun",
    "A fix of complex-const-overrun",
    tuple(
        Edit(SWAP.removeprefix("tensorflow/"), r"\w+ \*= 2", r"if (num_of_elem != -1) \g<0>", case)
        for case in ("case DT_COMPLEX64", "case DT_COMPLEX128")
    ),
)


@pytest.fixture
def prove(pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(change, *arguments, more=""):
        if isinstance(change, Edit):
            change = Change("mine", "", (change,))
        Path("my.diff").write_text(change.as_patch(originals_of(pool.subjects)).text + more)
        ran = command("prove", "--patch=my.diff", "--xarch-runner=qemu", *arguments)
        return ran.returncode, ran.stdout.replace("\\", "") or ran.stderr

    return run


def test_a_fix_is_proved_as_far_as_its_lines_ran(prove):
    status, printed = prove(A_LINE_FOR_EACH_DTYPE, "-k", COMPLEX, "--json")
    assert status == 0, printed
    proof = json.loads(printed)
    (file,) = proof["coverage"]
    for_complex64, for_complex128 = file["executable"]
    assert (file["path"], file["ran"]) == (SWAP, {"cc-s390x": [for_complex128]})
    assert for_complex64 < for_complex128
    assert [(m["finding"], m["cells_after"]) for m in proof["mended"]] == [
        ("complex-const-overrun", 0)
    ]


@pytest.mark.slow
def test_a_second_proof_runs_only_what_the_patch_reaches(pool, tmp_path):
    edit = Edit("core/kernels/roll_op.cc", r"void Compute\(.*\n", r"\g<0>    VLOG(9);\n")
    patch = Change("mine", "", (edit,)).as_patch(originals_of(pool.subjects))
    (tmp_path / "my.diff").write_text(patch.text)
    options = f"--patch={tmp_path}/my.diff", "--xarch-runner=qemu", "--hypothesis-seed=1"
    for folder in tmp_path / "first", tmp_path / "second":
        cells = f"Roll- or {CC_ALONE} or {NO_CC}"
        ran = command("prove", *options, "-k", cells, f"--xarch-report={folder}")
        assert ran.returncode == 0, ran.stdout + ran.stderr
    first, second = (read_report(tmp_path / name / "before") for name in ("first", "second"))
    assert first == second and len(second.cells) == 3
    assert [cell.op for cell in read_report(folder / "after").cells] == ["Roll"]


@pytest.mark.slow
def test_a_second_proof_leaves_out_what_never_entered_a_kernels_file_if_it_can_tell(prove):
    def proved(find, put):
        edit = Edit("core/kernels/decode_raw_op.cc", find, put)
        cells = f"op_decode_raw[int16-big_endian or {CC_ALONE}"
        status, _ = prove(edit, "-k", cells, "--hypothesis-seed=1", "--xarch-report=out")
        runs = (read_report(Path("out", name)) for name in ("after", "control"))
        return status, [sorted(cell.scenario for cell in run.cells) for run in runs]

    compute, both = r"void Compute\(.*\n", ["checkpoint_tensors", "op_decode_raw"]
    assert proved(compute, r"\g<0>(void)1;\n")[0] == 0
    assert proved(compute, r"\g<0>convert_data_endianness_ = false;\n") == (1, [both[1:]] * 2)
    assert proved(compute, r"int unused_;\n\g<0>(void)1;\n") == (0, [both] * 2)


def test_a_mutant_breaks_something(prove):
    status, table = prove(MUTANTS["cc-complex-wrong-width"], "-k", COMPLEX)
    assert (status, "breaks something" in table, "cc 2.22.0" in table) == (1, True, True), table


def test_a_patch_is_not_judged_by_cells_that_do_not_run_it(prove):
    zeros = Edit("tsl/util/byte_swap_array.cc", r"BYTE_SWAP_32\(.*\)", "0")
    status, table = prove(zeros, "-k", CC_ALONE)
    assert (status, "| 0 of 1 |" in table, CC_ALONE in table) == (3, True, True), table


def test_python_that_is_only_imported_is_not_judged(prove):
    edit = Edit("lite/python/lite.py", r"^from absl ", r"_UNUSED = 1\n\g<0>")
    status, table = prove(edit, "-k", NO_CC)
    assert (status, "| 0 of 1 |" in table) == (3, True), table


def test_a_file_that_is_not_built_is_listed_and_not_judged(prove):
    edit = Edit(
        "core/grappler/clusters/single_machine.cc", r"::Provision\(.*\n", r"\g<0>(void)0;\n"
    )
    status, table = prove(edit)
    assert (status, "no subject runs this file | 0 of 1 |" in table) == (3, True), table


def test_a_patch_to_a_kernel_adds_its_op_to_the_run(prove):
    edit = Edit("core/kernels/nth_element_op.cc", r"void Compute\(.*\n", r"\g<0>    VLOG(9);\n")
    status, table = prove(edit, "-k", "NthElement")
    assert (status, "1 of 1: 1 on cc-amd64, 1 on cc-s390x" in table) == (0, True), table


def test_a_vendor_patch_is_applied_in_part_and_never_passes(prove):
    edit = Edit("python/framework/byte_swap_tensor.py", r"chunksize = ", r"\g<0>0 + ")
    more = "".join(
        f"--- a/{path}\n+++ b/{path}\n@@ -1,2 +1,2 @@\n not there\n-old\n+new\n"
        for path in (
            "WORKSPACE",
            "tensorflow/core/gone.cc",
            "tensorflow/python/saved_model/load.py",
        )
    )
    status, said = prove(edit, "-k", NO_CC, "--xarch-cc=pinned", more=more)
    assert (status, "load.py" in said, "--xarch-patch-partly" in said) == (2, True, True)
    status, table = prove(edit, "-k", NO_CC, "--xarch-cc=pinned", "--xarch-patch-partly", more=more)
    assert status == 3
    assert "Not applied from my.diff: tensorflow/python/saved_model/load.py @@ -1,2" in table
    assert "1 of 1: 1 on py-s390x" in table
    assert table.count("no subject runs this file") == 2


@pytest.mark.slow
def test_each_file_of_a_vendors_patch_is_told_what_it_mends(prove):
    halves = "      chunksize //= 2 if tensor.dtype in (dtypes.complex64, dtypes.complex128) else 1"
    edits = (
        Edit("python/framework/byte_swap_tensor.py", r"^ +chunksize = .*\n", rf"\g<0>{halves}\n"),
        Edit("python/saved_model/load.py", r"^  loader = None\n", r"\g<0>  loader = None\n"),
        Edit("python/saved_model/save.py", r"^  return asset_info,", r"  pass\n\g<0>"),
    )
    cells = f"{COMPLEX.replace('cc-', 'py-')} or {NO_CC.replace('function', 'top_level')}"
    _, printed = prove(Change("mine", "", edits), "-k", cells, "--xarch-patch-partly", "--json")
    proof = json.loads(printed)
    assert [(Path(f["path"]).name, f["has_run"], f["mends"]) for f in proof["files"]] == [
        ("byte_swap_tensor.py", True, ["complex-const-halves"]),
        ("load.py", True, []),
        ("save.py", True, []),
    ]
    assert proof["unmended"] == ["top-level-const"]


@pytest.mark.slow
def test_a_branch_is_judged_with_its_uncommitted_and_new_files(pool, tmp_path):
    checkout = shutil.copytree(pool.subjects["cc"].source(), tmp_path / "my checkout")
    git = ["git", "-C", checkout, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    on_the_day = ["env", "GIT_COMMITTER_DATE=2026-05-18T12:00:00Z"]
    for step in "init -q -b master", "add .", "commit -qm base", "switch -qc mine":
        subprocess.run([*on_the_day, *git, *step.split()], check=True)
    fix = A_LINE_FOR_EACH_DTYPE.as_patch(originals_of(pool.subjects)).text
    fix = fix.replace("num_of_elem != -1", "IsGiven(num_of_elem)")
    subprocess.run([*git, "apply"], input=fix, text=True, check=True)
    subprocess.run([*on_the_day, *git, "commit", "-qam", "fix"], check=True)
    (checkout / "tensorflow/given.h").write_text("inline bool IsGiven(int n) { return n != -1; }\n")
    (checkout / SWAP).write_text('#include "tensorflow/given.h"\n' + (checkout / SWAP).read_text())
    state = subprocess.check_output([*git, "status", "--short"])

    arguments = [f"--xarch-cc={checkout}", "--xarch-runner=qemu", "-k", COMPLEX]
    ran = command("prove", "--base=master", *arguments, "--json")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    proof = json.loads(ran.stdout)
    assert {file["path"] for file in proof["coverage"] if file["ran"]} == {
        SWAP,
        "tensorflow/given.h",
    }
    assert [each["finding"] for each in proof["mended"]] == ["complex-const-overrun"]
    assert subprocess.check_output([*git, "status", "--short"]) == state

    (cell,) = json.loads(command("run", "--json", *arguments).stdout)["cells"]
    assert cell["verdict"] == "fixed"
    (checkout / "tensorflow/given.h").write_text(
        "#ifdef __s390x__\n#error planted\n#endif\n#define IsGiven\n"
    )
    ran = command("run", *arguments)
    assert ran.returncode == 2
    assert all(text in ran.stderr for text in (SWAP, "planted", "It compiles for amd64")), (
        ran.stderr
    )
