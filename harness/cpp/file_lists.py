"""The files that each program of the pinned tree turned out to need, and their groups.

With a list, the first link needs no search. It is only a head start: a file that a tree lacks is
passed over, and one that the list lacks is searched for.

`scripts/write_file_lists.py` writes them, and also those of the ops whose calls `quick` needs.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from harness.cache.store import Cache, digest_of
from harness.cpp.flags import group_size
from harness.cpp.groups import Group, form_groups
from harness.cpp.linking import Linked
from harness.cpp.objects import Options
from harness.cpp.sources import Sources
from harness.host import CommandError

FOLDER = Path(__file__).with_name("lists")
# It and numeric_op.h define classes of one name.
_CLASHING_HEADER = "/cwise_ops_common.h"
_XLAS = re.compile(r"(third_party/xla|generated)/xla/(?!tsl/)|tensorflow/compiler/")


def is_xlas(name: str) -> bool:
    return bool(_XLAS.match(name))


def listed(program: str) -> list[str]:
    file = FOLDER / f"{program}.txt"
    return file.read_text().split() if file.exists() else []


def groups_among(
    files: Iterable[str], sources: Sources, options: Callable[[str], Options]
) -> list[Group]:
    """XLA's files keep to themselves, so that a worker without them has the same other groups."""
    alike = defaultdict(list)
    for name in filter(sources.path, files):
        alike[options(name), _CLASHING_HEADER in sources.text(name), is_xlas(name)].append(name)
    return [
        group
        for (shared, *_), names in alike.items()
        for group in form_groups(sources, names, partial(group_size, options=shared), shared.flags)
    ]


def with_last_list(
    cache: Cache, key: object, usual: Sequence[str], link: Callable[[Sequence[str]], Linked]
) -> Linked:
    """The files that a program needed last time, on either CPU, are most of what it needs now."""
    memory = cache.root / f"objects-lists/{digest_of([key, usual])}.txt"
    linked = None
    if likely := memory.read_text(errors="replace").splitlines() if memory.exists() else usual:
        # Two of them may have come to define one symbol.
        with contextlib.suppress(CommandError):
            linked = link(likely)
    linked = linked or link(())
    memory.parent.mkdir(exist_ok=True)
    memory.write_text("\n".join(linked.files))
    return linked
