"""An audit as text for a terminal. Tensors with one cause come together."""

from collections.abc import Iterator, Sequence

from harness.models.auditing.audit import Audit
from harness.models.auditing.loaders import title_of
from harness.models.auditing.tensor_risks import Audited, Risk
from harness.models.text_layout import (
    as_text,
    by_cause,
    op_lines,
    order_line,
    section,
    with_finding,
)
from harness.reports.summary import counted

_SHOWN = 3
_ANOMALIES = {
    "refusal": "it is refused",
    "overrun": "a heap buffer is overrun",
    "crash": "TensorFlow crashes",
    "wrong_value": "its values change",
}


def audit_text(audit: Audit) -> str:
    unknown = [(t.not_checked, t.title) for t in audit.tensors if t.not_checked]
    lucky = [tensor.title for tensor in audit.tensors if tensor.safe_by_luck]
    risks = [(t, t.risks) for t in audit.tensors if t.at_risk]
    cautions = [*_grouped([(t, t.cautions) for t in audit.tensors if not t.at_risk], 0)]
    cautions += op_lines([risk for risk in audit.ops if not risk.at_risk])
    return as_text(
        [
            f"{audit.kind} {audit.model}, with {counted(len(audit.tensors), 'stored tensor')}",
            order_line(audit.writer_order),
            "",
            *section("At risk", [*_grouped(risks, _SHOWN)]),
            *section(
                "Ops with a known fault or difference",
                op_lines([r for r in audit.ops if r.at_risk]),
            ),
            *section(
                "Safe only by luck (the wrong swap leaves this value as it is)", lucky, _SHOWN
            ),
            *section("Cautions", cautions),
            *section("Not checked", [*by_cause(unknown), *audit.gaps]),
            *section("Outside this audit", audit.not_checked[len(audit.gaps) :]),
            audit.summary,
        ]
    )


def _grouped(risks: Sequence[tuple[Audited, Sequence[Risk]]], shown: int) -> Iterator[str]:
    groups: dict[str, dict[str, Risk]] = {}
    loaders: dict[str, dict[str, None]] = {}
    for tensor, risk in ((tensor, risk) for tensor, each in risks for risk in each):
        why = with_finding(risk.why, risk.finding)
        groups.setdefault(why, {}).setdefault(tensor.title, risk)
        loaders.setdefault(why, {})[title_of(risk.loader)] = None
    for why, tensors in groups.items():
        yield from (why, f"    {counted(len(tensors), 'tensor')}, with {', '.join(loaders[why])}")
        yield from (f"    {title}: {_effect(risk)}" for title, risk in [*tensors.items()][:shown])
        if len(tensors) > shown > 0:
            yield f"    and {len(tensors) - shown} more; --json lists all"


def _effect(risk: Risk) -> str:
    if risk.element is None:
        return _ANOMALIES[risk.effect]
    change = f"[{', '.join(risk.stored)}] becomes [{', '.join(risk.becomes)}]"
    return f"from element {risk.element}, {change}" if risk.element else change
