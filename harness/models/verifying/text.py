"""A verification as text for a terminal."""

from collections.abc import Callable

from harness.models.text_layout import as_text, op_line, order_line, section
from harness.models.verifying.output_checks import Output
from harness.models.verifying.verify import Verification
from harness.reports.summary import counted
from harness.values.endpoints import CONFINEMENT, EndpointFacts


def _output_line(output: Output) -> str:
    line = f"{output.signature}: {output.name}".strip(": ")
    if output.matches:
        within = f"largest error {output.largest_error or 0:.2g}, tolerance {output.tolerance:g}"
        remark = f"; {output.detail}" if output.detail else ""
        return f"{line} ({within if output.tolerance else 'exact'}, {output.inputs} inputs){remark}"
    place = output.first_differing_node
    start = f"; first differs at {place.name} ({place.op}) in {place.where}" if place else ""
    return f"{line}: {output.detail}{start}"


def stored_text(result: Verification) -> str:
    """The part that is known before any kernel is compiled."""

    def tensors(answer: bool | None) -> list[str]:
        chosen = (tensor for tensor in result.tensors if tensor.identical is answer)
        return [f"{t.title}: {t.detail or f'{t.loader} gives other bits'}" for t in chosen]

    loaders = ", ".join(dict.fromkeys(t.loader for t in result.tensors if t.loader))
    return as_text(
        [
            f"{result.kind} {result.model}",
            order_line(result.writer_order),
            "",
            *section("Tensors that load wrongly", tensors(False)),
            *section("Tensors not checked", tensors(None)),
            _tally("Stored tensors", tensors, "identical,wrong,not checked"),
            *([f"They were loaded by {loaders}."] if loaders else []),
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
    faulty = [op_line(risk) for risk in result.ops if risk.at_risk]
    return as_text(
        [
            *section("Outputs that differ", outputs(False)),
            *section("Ops with a known fault or difference, which other inputs may show", faulty),
            *section("Outputs that match", outputs(True)),
            *section("Not checked", [*outputs(None), *ops, *result.gaps]),
            *section("Outside this check", result.not_checked[len(result.gaps) :]),
            *(_endpoint_line(name, facts) for name, facts in ran),
            _tally("Outputs", outputs, "match,differ,not checked"),
            *(
                [f"At risk: {counted(len(faulty), 'op')} with a known fault or difference."]
                if faulty
                else []
            ),
            *(["Part of the model was not checked."] if result.gaps else []),
        ]
    )


def _endpoint_line(name: str, facts: EndpointFacts) -> str:
    line = f"{name}: TensorFlow {facts.tensorflow}, {facts.byteorder}-endian, {facts.runner}"
    return f"{line}; confinement: {facts.build.get(CONFINEMENT, 'none')}"


def _tally(what: str, lines: Callable[[bool | None], list[str]], words: str) -> str:
    counts = zip((True, False, None), words.split(","), strict=True)
    return f"{what}: {', '.join(f'{len(lines(answer))} {word}' for answer, word in counts)}."
