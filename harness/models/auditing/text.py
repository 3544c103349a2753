"""An audit as text for a terminal."""

from collections.abc import Iterator, Sequence

from harness.models.auditing.audit import Audit, Risk
from harness.models.text_layout import NAMES_SHOWN, as_text, section
from harness.reports.summary import counted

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
    verdict = f"{len(at_risk)} of {counted(len(audit.tensors), 'stored tensor')} at risk on s390x"
    verdict += f", {len(unknown)} not checked." if unknown else "."
    if any(tensor.kind == "const" for tensor in at_risk):
        verdict += " `tf-crossarch repair` writes a copy whose Consts load rightly."
    return as_text(
        [
            f"{audit.kind} {audit.model}",
            "",
            *section("At risk", [line for t in at_risk for line in (t.title, *_effects(t.risks))]),
            *section(
                "Safe only by luck (the wrong swap leaves this value as it is)", lucky, NAMES_SHOWN
            ),
            *section("Cautions", cautions),
            *section("Not checked", [*unknown, *audit.not_checked]),
            verdict,
        ]
    )
