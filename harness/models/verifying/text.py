"""A verification as text for a terminal."""

from collections.abc import Callable, Sized

from harness.models.auditing.loaders import title_of
from harness.models.text_layout import NAMES_SHOWN, as_text, by_cause, op_lines, order_line, section
from harness.models.verifying.output_checks import Output
from harness.models.verifying.verify import Verification
from harness.reports.summary import counted
from harness.values.endpoints import CONFINEMENT, EndpointFacts


def _output_line(output: Output) -> str:
    line = f"{output.signature}: {output.name}".strip(": ")
    if output.matches:
        within = f"largest error {output.largest_error or 0:.2g}, tolerance {output.tolerance:g}"
        remark = f"; {output.detail}" if output.detail else ""
        inputs = counted(output.rows, "row") if output.rows else f"{output.inputs} inputs"
        return f"{line} ({within if output.tolerance else 'exact'}, {inputs}){remark}"
    place = output.first_differing_node
    start = f"; first differs at {place.name} ({place.op}) in {place.where}" if place else ""
    return f"{line}: {output.detail}{start}"


def stored_text(result: Verification) -> str:
    """The part that is known before any kernel is compiled."""

    def tensors(answer: bool | None) -> list[tuple[str, str]]:
        chosen = (tensor for tensor in result.tensors if tensor.identical is answer)
        return [
            (t.detail or f"{title_of(str(t.loader))} gives other bits", t.title) for t in chosen
        ]

    loaders = ", ".join(dict.fromkeys(title_of(t.loader) for t in result.tensors if t.loader))
    return as_text(
        [
            f"{result.kind} {result.model}",
            order_line(result.writer_order),
            "",
            *section("Tensors that load wrongly", by_cause(tensors(False))),
            *section("Tensors not checked", by_cause(tensors(None))),
            _tally("Stored tensors", tensors, "identical,wrong,not checked"),
            *([f"They were loaded as by {loaders}."] if loaders else []),
            "",
        ]
    )


def outputs_text(result: Verification) -> str:
    def outputs(answer: bool | None) -> list[str]:
        return [_output_line(output) for output in result.outputs if output.matches is answer]

    ran = [
        *result.endpoints.items(),
        *[("reference", facts) for facts in [result.reference] if facts],
    ]
    ops = [f"the op {op}: {why}" for op, why in result.ops_not_checked.items()]
    faulty = op_lines(risk for risk in result.ops if risk.at_risk)
    return as_text(
        [
            *section("Outputs that differ", outputs(False)),
            *section("Ops with a known fault or difference, which other inputs may show", faulty),
            *section("Outputs that match", outputs(True), NAMES_SHOWN),
            *section("Not checked", [*outputs(None), *ops, *result.gaps]),
            *section("Outside this check", result.not_checked[len(result.gaps) :]),
            *(_endpoint_line(name, facts) for name, facts in ran),
            _tally("Outputs", outputs, "match,differ,not checked"),
            "",
            result.summary,
        ]
    )


def _endpoint_line(name: str, facts: EndpointFacts) -> str:
    line = f"{name}: TensorFlow {facts.tensorflow}, {facts.byteorder}-endian, {facts.runner}"
    return f"{line}; confinement: {facts.build.get(CONFINEMENT, 'none')}"


def _tally(what: str, lines: Callable[[bool | None], Sized], words: str) -> str:
    counts = zip((True, False, None), words.split(","), strict=True)
    return f"{what}: {', '.join(f'{len(lines(answer))} {word}' for answer, word in counts)}."
