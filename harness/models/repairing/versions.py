"""Repairs a folder of numbered versions, so that TF Serving loads the copy as it is."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.models.reading.locating import Location, is_saved_model, locate
from harness.models.reading.model import Model
from harness.models.repairing.copying import publish, scratch_beside
from harness.models.repairing.privacy import restrict
from harness.models.repairing.repair import Repair, repair

_LISTS = ("repaired", "ops_repaired", "still_at_risk", "ops_still_at_risk")


def repair_versions(
    location: Location, opened: Callable[[Location], Model], out: Path, everything: bool
) -> Repair:
    """Every version is repaired, since a server may be told to fall back on any."""
    root, done = location.versions[0].parent, dict[str, Repair]()
    with scratch_beside(out) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        for version in filter(is_saved_model, location.versions):
            done[version.name] = repair(opened(locate(version)), draft / version.name, everything)
        restrict(draft, root, out.parent)
        publish({out: draft})
    lists: dict[str, Any] = {
        field: [
            replace(each, where=f"{each.where} of version {name}")
            for name, one in done.items()
            for each in getattr(one, field)
        ]
        for field in _LISTS
    }
    gaps = [
        *location.gaps,
        *(f"version {name}: {gap}" for name, one in done.items() for gap in one.gaps),
    ]
    notes = [
        f"version {name}: {note}"
        for name, one in done.items()
        for note in one.notes[len(one.gaps) :]
    ]
    notes += [
        f"{p.name} is no version's SavedModel, and was not copied"
        for p in sorted(root.iterdir())
        if p.name not in done
    ]
    model = str(location.origin or root)
    return replace(
        [*done.values()][-1],
        model=model,
        output=str(out),
        gaps=gaps,
        notes=[*gaps, *notes],
        **lists,
    )
