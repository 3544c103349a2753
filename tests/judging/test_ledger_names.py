import pytest

from harness.cli import main
from harness.engine.ledger_names import read_ledger
from harness.errors import BadInputError, HarnessError
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.models.auditing import rules
from tests.judging.test_ledger import ENTRY

OWN_SCENARIO = """
from harness import scenario
{imports}

@scenario(writers="cc", variants=[str(n) for n in range(3)])
def const_mine(trial, tensors):
    trial.read(tensors, tensors, f"value {{trial.variant}}")
"""


def read(folder, old, new):
    (folder / "ledger.toml").write_text(ENTRY.replace(old, new))
    return read_ledger(folder / "ledger.toml")


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        ('"cc"', '"cc pi"', "pi"),
        ('"const_*"', '"const_saved_model const_saved_modle"', "const_saved_modle"),
        ('"const_*"', '"konst_*"', r"konst_\*"),
        ("bits", 'cpu = "s930x"\nbits', "s930x"),
        ("bits", 'peer_cpu = "x86_64"\nbits', "x86_64"),
        ("bits", 'peer_subject = "cc-s390x"\nbits', "cc-s390x"),
        ("bits", 'encoding = "content"\nbits', "content"),
        ("bits", 'placement = "toplevel"\nbits', "toplevel"),
        ("bits", 'variant = "pbtxt v1"\nbits', "v1"),
        ("bits", 'what = "loded value"\nbits', "loded value"),
        ("bits", 'what = "caller\'s value"\nbits', "caller's value"),
    ],
)
def test_a_word_that_names_nothing_is_refused_with_its_entry(tmp_path, old, new, word):
    with pytest.raises(BadInputError, match=f"the entry one has `{word}` for"):
        read(tmp_path, old, new)


def test_the_run_exits_2_before_it_builds_anything(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TF_CROSSARCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "ledger.toml").write_text(f'{ENTRY}cpu = "s930x"')
    assert main(["run", f"--xarch-ledger={tmp_path}/ledger.toml"]) == 2
    assert "the entry one has `s930x` for cpu" in capfd.readouterr().err


@pytest.mark.parametrize("imports", ["", "from . import sibling"])
def test_a_ledger_may_name_the_users_own_scenarios(tmp_path, imports):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_mine.py").write_text(OWN_SCENARIO.format(imports=imports))
    assert read(tmp_path, '"const_*"', '"const_mine"\nvariant = "2"\nwhat = "value 2"').findings
    with pytest.raises(BadInputError, match="const_mien"):
        read(tmp_path, "const_*", "const_mien")


def test_no_stock_entry_accepts_any_message():
    findings = read_ledger(STOCK_LEDGER).findings.values()
    assert [f.id for f in findings for prediction in f.predictions if prediction.is_vague] == []


@pytest.mark.parametrize("ledger_is_renamed_too", [False, True])
def test_after_a_missed_rename_audit_cannot_say_safe(monkeypatch, ledger_is_renamed_too):
    scenarios, text = dict(rules.bundled_scenarios()), STOCK_LEDGER.read_text()
    scenarios["const_frozen"] = scenarios.pop("const_frozen_graph")
    monkeypatch.setattr(rules, "bundled_scenarios", lambda: scenarios)
    if ledger_is_renamed_too:
        text = text.replace("const_frozen_graph", "const_frozen")
    with pytest.raises(HarnessError, match="const_frozen_graph"):
        rules.Rules(Ledger.parse(text), str)
