"""Writes a faulty step as programs that need only TensorFlow. Each request has a template."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import jinja2

from harness.engine.trial import CALLERS_VALUE, REFUSED
from harness.errors import BadInputError
from harness.explaining import literals
from harness.explaining.occurrences import Occurrence, is_python
from harness.explaining.op_calls import GRAPH_FILE, closed_graph, raw_op_calls
from harness.explaining.steps import Step, faulty_step, is_the_same_on, step_of_case
from harness.formats.literals import element_type
from harness.formats.tensor_protos import tensor_fields
from harness.formats.tflite import TENSOR_TYPES, buffer_parts
from harness.judging.diagnosis import diagnose
from harness.judging.distortions import is_unwritten
from harness.protocol.messages import Files
from harness.protocol.wire import from_wire
from harness.reports import markdown
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.py import Py
from harness.values.cells import Side
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

PYTHON, CPP, WRITER = "reproducer.py", "reproducer.cc", "write.py"
_TEMPLATES = Path(__file__).with_name("templates")
_SAME_TEMPLATE = {
    **dict.fromkeys(["save_constants", "save_variables"], "save_model"),
    **dict.fromkeys(["write_literals", "read_literals", "compile_xla_consts"], "xla"),
}
# Python reaches these through the same C++.
_SHARED_WITH_PYTHON = ("run_graph", "read_records", "write_records")
_WRITING_STEPS = ("save_model", "write_graph", "write_tflite")
# `tf.constant` gives these typed fields, and only `tf.constant` makes a top-level Const.
_NEVER_CONTENT = ("bool", "complex64", "complex128", "quint16", "uint16", "string")


@dataclass(frozen=True)
class Reproducer:
    name: str
    text: str
    files: Files
    """What it reads."""


def reproducers(occurrence: Occurrence, step: Step, files: Files | None = None) -> list[Reproducer]:
    """They read `files`, or else those that the scenario's writer gave."""
    names = [PYTHON] if _is_within_pythons_reach(occurrence, step) else []
    if not is_python(occurrence.endpoint) and step.expected != REFUSED:
        names.append(CPP)
    return [each for name in names if (each := _rendered(occurrence, step, name, files))]


def writing_step(occurrence: Occurrence) -> Reproducer | None:
    """What writes, on amd64, the file that the reader gets wrong."""
    cell, requests = occurrence.prepared.cell, occurrence.requests(Side.WRITER)
    if occurrence.check.side is Side.WRITER or cell.writer != REFERENCE_ENDPOINT or requests[1:]:
        return None
    step = step_of_case(occurrence, requests[0]) if requests else None
    if step is None or _template_for(step) not in _WRITING_STEPS:
        return None
    return _rendered(occurrence, step, WRITER, {})


def standalone_script(occurrence: Occurrence) -> str:
    """One Python file, which carries what it reads."""
    step = faulty_step(occurrence)
    reached = step and _is_within_pythons_reach(occurrence, step)
    if not (step and reached and (script := _rendered(occurrence, step, PYTHON, is_alone=True))):
        why = "no short program on TensorFlow's API shows this fault"
        if not is_python(occurrence.endpoint):
            why = "no Python API reaches this fault in TensorFlow's C++"
        raise BadInputError(
            f"there is no standalone script for {occurrence.prepared.cell.id}: {why}. "
            "Give the file to `tf-crossarch explain`, which writes C++ too."
        )
    return script.text


def title_of(occurrence: Occurrence) -> str:
    if occurrence.finding:
        return occurrence.finding.title
    cell, difference = occurrence.prepared.cell, diagnose(occurrence.check)
    return f"{cell.op or cell.scenario} gives a wrong {difference.what}: {difference.cause}"


def _is_within_pythons_reach(occurrence: Occurrence, step: Step) -> bool:
    if is_python(occurrence.endpoint) or step.operation in _SHARED_WITH_PYTHON:
        return True
    if step.operation == "run_tflite":
        return isinstance(occurrence.check.observed, Tensor)
    # Python has a SavedModel loader of its own.
    python = Endpoint.of(Py.name, occurrence.endpoint.architecture)
    return step.operation == "load_saved_model" and is_the_same_on(python, occurrence, step)


def _template_for(step: Step) -> str:
    return _SAME_TEMPLATE.get(step.operation, step.operation)


def _rendered(
    occurrence: Occurrence,
    step: Step,
    name: str,
    files: Files | None = None,
    is_alone: bool = False,
) -> Reproducer | None:
    template = f"{_template_for(step)}{Path(name).suffix}.jinja"
    if not (_TEMPLATES / template).is_file():
        return None
    pool, cell = occurrence.prepared.pool, occurrence.prepared.cell
    wheel, request, expected = pool.subjects.wheel, step.requests[-1], step.expected
    given = dict(step.requests[0].get("files", {}) if files is None else files)
    facts: dict[str, object] = {
        "is_callers_value": occurrence.check.what == CALLERS_VALUE,
        "is_value_wrong": isinstance(occurrence.check.observed, Tensor),
        "is_unwritten": is_unwritten(occurrence.check.observed),
    }
    if isinstance(expected, Tensor):
        is_content = expected.size > 1 and expected.dtype.name not in _NEVER_CONTENT
        is_plain = cell.encoding == ("tensor_content" if is_content else "typed")
        facts["is_plain"] = is_plain = is_plain or step.operation == "save_constants"
        if step.operation == "save_model" and cell.placement == "top_level" and not is_plain:
            return None
        if step.operation in ("read_tflite", "write_tflite", "load_tflite"):
            facts |= {"case": expected, "tensor_type": TENSOR_TYPES[expected.dtype.name]}
            expected, facts["text"] = buffer_parts(expected)
        elif cell.encoding:
            proto = wheel.schema.new("TensorProto", **tensor_fields(expected, cell.encoding))
            facts["proto"] = proto.SerializeToString()
    if step.operation == "run_graph":
        calls = [raw_op_calls(wheel, each) for each in step.requests if name == PYTHON]
        facts["calls"] = [call for some in calls for call in some]
        if len(step.requests) > 1 and not facts["calls"]:
            return None
        if facts["calls"]:
            del given[GRAPH_FILE]
        elif cell.scenario != "const_frozen_graph":
            given["graph.pbtxt"] = wheel.schema.to_text(closed_graph(wheel.schema, request))
            del given[GRAPH_FILE]
    text = (
        templates()
        .get_template(template)
        .render(
            facts,
            title=title_of(occurrence),
            cpu=occurrence.endpoint.architecture.name,
            version=pool.version_of(occurrence.endpoint),
            cell=cell,
            request=request,
            operation=step.operation,
            output=step.output,
            expected=expected,
            has_value=isinstance(expected, Tensor),
            files=given,
            is_alone=is_alone,
            only_writes=name == WRITER,
        )
    )
    return Reproducer(name, text, given)


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    spellings = "array comment cpp_string cpp_type cpp_values dtype_of octets packed".split()
    environment.filters |= {name: getattr(literals, name) for name in spellings}
    environment.filters |= {"quoted": ascii, "from_wire": from_wire, "element_type": element_type}
    environment.filters |= {"text": markdown.text, "code": markdown.code, "block": markdown.block}
    environment.tests["using"] = _is_using
    environment.globals["REFUSED"] = REFUSED
    return environment


def _is_using(code: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){name}[.(]", code))
