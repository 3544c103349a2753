"""An audit as text for a terminal."""

from collections.abc import Iterator, Sequence

from harness.models.auditing.audit import Audit
from harness.models.auditing.tensor_risks import Audited, Risk
from harness.models.repairing.op_rewrites import can_rewrite
from harness.models.text_layout import NAMES_SHOWN, as_text, op_line, order_line, section
from harness.reports.summary import counted

_MOST_AT_RISK = 50
_ANOMALIES = {
    "refusal": "refuses to load it",
    "overrun": "writes past the end of a heap buffer",
    "crash": "crashes",
}


def _effects(risks: Sequence[Risk]) -> Iterator[str]:
    loaders: dict[tuple[str, str], list[str]] = {}
    for risk in risks:
        effect = _ANOMALIES.get(risk.effect) or (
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
    cautions = [f"{why} ({counted(len(names), 'tensor')})" for why, names in cautioned.items()]
    cautions += [op_line(risk) for risk in audit.ops if not risk.at_risk]
    ops = [
        f"{op_line(r)}; `repair` {'fixes' if can_rewrite(r) else 'cannot fix'} it"
        for r in audit.ops
        if r.at_risk
    ]
    return as_text(
        [
            f"{audit.kind} {audit.model}",
            order_line(audit.writer_order),
            "",
            *section("At risk", _at_risk_lines(at_risk)),
            *section("Ops with a known fault or difference", ops, _MOST_AT_RISK),
            *section(
                "Safe only by luck (the wrong swap leaves this value as it is)", lucky, NAMES_SHOWN
            ),
            *section("Cautions", cautions),
            *section("Not checked", [*unknown, *audit.gaps]),
            *section("Outside this audit", audit.not_checked[len(audit.gaps) :]),
            " ".join(_verdict(audit)),
        ]
    )


def _at_risk_lines(tensors: Sequence[Audited]) -> list[str]:
    lines = [line for t in tensors[:_MOST_AT_RISK] for line in (t.title, *_effects(t.risks))]
    more = len(tensors) - _MOST_AT_RISK
    return lines + ([f"and {more} more; --json lists all"] if more > 0 else [])


def _verdict(audit: Audit) -> Iterator[str]:
    at_risk = [tensor for tensor in audit.tensors if tensor.at_risk]
    ops = sum(risk.at_risk for risk in audit.ops)
    unknown = len(audit.gaps) + sum(tensor.at_risk is None for tensor in audit.tensors)
    yield f"{len(at_risk)} of {counted(len(audit.tensors), 'stored tensor')}"
    if ops:
        yield f"and {counted(ops, 'op')}"
    cpu = "amd64" if audit.writer_order.is_big else "s390x"
    yield f"at risk on {cpu}, {unknown} not checked." if unknown else f"at risk on {cpu}."
    if any(tensor.kind == "const" for tensor in at_risk):
        yield "`tf-crossarch repair` writes a copy whose Consts load rightly."
    if any(tensor.kind == "buffer" for tensor in audit.tensors):
        ways = ", ".join(audit.safe_loaders)
        yield f"Safe ways to load it: {ways}." if ways else "No way to load it is known to be safe."
