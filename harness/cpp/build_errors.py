"""Says why a source cannot be built, and whether that is so on amd64 too."""

from collections.abc import Callable

from harness.cache.store import Cache
from harness.cpp.linking import UnbuildableError
from harness.cpp.objects import ObjectStore, Options
from harness.cpp.sources import Sources
from harness.values.architectures import AMD64, Architecture


def why_unbuildable(
    cache: Cache,
    architecture: Architecture,
    sources: Sources,
    options: Callable[[str], Options],
    error: UnbuildableError,
) -> str:
    """Completes "this source ...". Code that compiles on one CPU alone is a fault of its own."""
    obstacles = sorted(
        set(error.obstacles.values()), key=lambda each: (not each.error, each.source)
    )
    first = obstacles[0]
    lines = [f"does not {'compile' if first.error else 'link'} for {architecture.name}. {first}"]
    if first.error and architecture != AMD64:
        control = ObjectStore(cache, AMD64, sources).compile({first.source: options(first.source)})
        lines.append(
            "It does not compile for amd64 either."
            if control[first.source].error
            else f"It compiles for amd64, so the fault shows on {architecture.name} alone."
        )
    if others := sorted({each.source for each in obstacles} - {first.source}):
        lines.append(f"{len(others)} more cannot be built, such as {', '.join(others[:5])}.")
    return "\n".join(lines)
