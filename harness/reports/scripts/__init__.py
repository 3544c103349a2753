"""A replay as a standalone TensorFlow script, to attach to a bug report."""

from pathlib import Path

import jinja2

from harness.engine.batches import PreparedCell
from harness.judging.diagnosis import diagnose
from harness.reports.replays import Replay
from harness.reports.scripts import literals
from harness.reports.scripts.faults import Fault, NoScriptError, fault_in, faulty_requests
from harness.reports.scripts.reading import reading_code
from harness.reports.scripts.writing import writing_code

_TEMPLATE = Path(__file__).with_name("script.py.jinja")


def standalone_script(prepared: PreparedCell, replay: Replay) -> str:
    """Runs the replay, to learn which step goes wrong and what the other CPU handed to it."""
    fault = fault_in(prepared, replay)
    code = writing_code(fault) or reading_code(fault, faulty_requests(fault))
    if code is None:
        raise NoScriptError(fault)
    return script_of(fault, code)


def script_of(fault: Fault, code: literals.Code) -> str:
    prepared = fault.prepared
    facts = prepared.pool.facts[fault.endpoint]
    difference = diagnose(fault.check)
    about = [
        f"Cell:     {prepared.cell.id}",
        f"Seen on:  TensorFlow {facts.tensorflow}, {facts.machine} ({fault.endpoint})",
        *(f"Patch:    {patch.name}" for patch in prepared.pool.settings.patches),
        f"Wrong:    the {fault.check.side}'s {difference.what}: {difference.cause}",
        f"Observed: {difference.observed}",
    ]
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(_TEMPLATE.read_text("utf-8")).render(
        machine=literals.comment(facts.machine),
        about=map(literals.comment, about),
        code=code,
        files={ascii(name): literals.packed(data) for name, data in code.files.items()},
    )
