"""The results of `audit`, `repair` and `verify` as text for a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from harness.models.audit import Audit, Risk
from harness.models.output_checks import Output
from harness.models.repair import Repair
from harness.models.verify import Verification
from harness.reports.terminal import printable

_TROUBLES = {
    "refusal": "refuses to load it",
    "overrun": "writes past the end of a heap buffer",
    "crash": "crashes",
}
_NAMES_SHOWN = 10


def _text(lines: Iterable[str]) -> str:
    """A name from the model cannot steer the terminal, or pass for a line of ours."""
    return "\n".join(printable(line.replace("\n", "\\n")) for line in lines)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _section(heading: str, items: Sequence[str], most: int | None = None) -> list[str]:
    more = [f"and {len(items) - most} more; --json lists all"] if most and items[most:] else []
    return [f"{heading}:", *(f"  {item}" for item in [*items[:most], *more]), ""] if items else []


def _effects(risks: Sequence[Risk]) -> Iterator[str]:
    loaders: dict[tuple[str, str], list[str]] = {}
    for risk in risks:
        effect = _TROUBLES.get(risk.effect) or (
            f"from element {risk.element}, [{', '.join(risk.stored)}] becomes "
            f"[{', '.join(risk.becomes)}]"
        )
        why = f"{risk.why} ({risk.finding})" if risk.finding else risk.why
        loaders.setdefault((effect, why), []).append(risk.loader)
    for (effect, why), names in loaders.items():
        yield from (
            f"    loaders: {', '.join(names)}",
            f"    effect:  {effect}",
            f"    why:     {why}",
        )


def audit_text(audit: Audit) -> str:
    at_risk = [tensor for tensor in audit.tensors if tensor.at_risk]
    unknown = [f"{t.title}: {t.not_checked}" for t in audit.tensors if t.not_checked]
    lucky = [tensor.title for tensor in audit.tensors if tensor.safe_by_luck]
    cautioned: dict[str, list[str]] = {}
    for tensor in audit.tensors:
        for caution in () if tensor.at_risk else tensor.cautions:
            cautioned.setdefault(f"{caution.loader}: {caution.why}", []).append(tensor.title)
    cautions = [f"{why} ({_count(len(names), 'tensor')})" for why, names in cautioned.items()]
    verdict = f"{len(at_risk)} of {_count(len(audit.tensors), 'stored tensor')} at risk on s390x"
    verdict += f", {len(unknown)} not checked." if unknown else "."
    if any(tensor.kind == "const" for tensor in at_risk):
        verdict += " `tf-crossarch repair` writes a copy whose Consts load rightly."
    return _text(
        [
            f"{audit.kind} {audit.model}",
            "",
            *_section("At risk", [line for t in at_risk for line in (t.title, *_effects(t.risks))]),
            *_section(
                "Safe only by luck (the wrong swap leaves this value as it is)", lucky, _NAMES_SHOWN
            ),
            *_section("Cautions", cautions),
            *_section("Not checked", [*unknown, *audit.not_checked]),
            verdict,
        ]
    )


def repair_text(repair: Repair) -> str:
    names = [tensor.title for tensor in repair.repaired]
    return _text(
        [
            *_section("Moved to typed fields", names, _NAMES_SHOWN),
            *_section(
                "Still at risk (a checkpoint has no other form)",
                [t.title for t in repair.still_at_risk],
            ),
            *_section("Notes", repair.notes),
            f"Wrote and checked {repair.output}: {_count(len(names), 'Const')} repaired.",
        ]
    )


def _output_line(output: Output) -> str:
    line = f"{output.signature}: {output.name}".strip(": ")
    if output.matches:
        within = f"largest error {output.largest_error or 0:.2g}, tolerance {output.tolerance:g}"
        return f"{line} ({within if output.tolerance else 'exact'}, {output.inputs} inputs)"
    place = output.first_differing_node
    start = f"; first differs at {place.name} ({place.op}) in {place.where}" if place else ""
    return f"{line}: {output.detail}{start}"


def verify_text(result: Verification) -> str:
    def tensors(answer: bool | None) -> list[str]:
        chosen = (tensor for tensor in result.tensors if tensor.identical is answer)
        return [f"{t.title}: {t.detail or f'{t.loader} gives other bits'}" for t in chosen]

    def outputs(answer: bool | None) -> list[str]:
        return [_output_line(output) for output in result.outputs if output.matches is answer]

    def tally(what: str, lines: Callable[[bool | None], list[str]], words: str) -> str:
        counts = zip((True, False, None), words.split(","), strict=True)
        return f"{what}: {', '.join(f'{len(lines(answer))} {word}' for answer, word in counts)}."

    ran = [
        *result.endpoints.items(),
        *[("reference", facts) for facts in [result.reference] if facts],
    ]
    return _text(
        [
            f"{result.kind} {result.model}",
            *(f"{n}: TensorFlow {f.tensorflow}, {f.byteorder}-endian, {f.runner}" for n, f in ran),
            "",
            *_section("Tensors that load wrongly", tensors(False)),
            *_section("Outputs that differ", outputs(False)),
            *_section("Outputs that match", outputs(True)),
            *_section(
                "Not checked",
                [
                    *tensors(None),
                    *outputs(None),
                    *(f"the op {op}: {why}" for op, why in result.ops_not_checked.items()),
                    *result.not_checked,
                ],
            ),
            tally("Stored tensors", tensors, "identical,wrong,not checked"),
            tally("Outputs", outputs, "match,differ,not checked"),
        ]
    )
