"""Packs the cache into one archive and unpacks it elsewhere, for CI and offline machines."""

import os
from pathlib import Path

from harness.cache.store import INVENTORY, Cache, is_intact, scratch_in
from harness.errors import BadInputError
from harness.host import CommandError, run


def export_cache(cache: Cache, archive: Path) -> list[str]:
    """Everything that is built for stock subjects. The name's ending chooses the compression."""
    if os.path.lexists(archive):
        raise BadInputError(f"{archive} exists already; name a new file")
    built = [
        file.parent
        for file in cache.root.glob(f"*/{INVENTORY}")
        if "-patched-" not in file.parent.name
    ]
    if not (built := [folder for folder in built if is_intact(folder)]):
        raise BadInputError(f"nothing is built in {cache.root}: run `tf-crossarch setup` first")
    names = sorted(
        p.name for p in [*built, *cache.root.glob("objects-*"), *cache.root.glob("releases-*")]
    )
    with scratch_in(archive.absolute().parent) as scratch:
        partial = scratch / archive.name
        # Precompiled headers are large, and of no use in another place.
        options = ["--force-local", "--exclude=objects-*/headers*"]
        run(
            ["tar", *options, "-caf", partial, "-C", cache.root, *names],
            doing=f"write {archive}",
        )
        archive.touch(exist_ok=False)  # Fails if something took the name meanwhile.
        partial.replace(archive)
    return names


def import_cache(cache: Cache, archive: Path) -> list[str]:
    """Adds what the cache lacks, once all of the archive has been checked."""
    if not archive.is_file():
        raise BadInputError(f"there is no file {archive}")
    with cache.locked("import"), scratch_in(cache.root) as scratch:
        unpack = ["tar", "--force-local", "--no-same-owner", "-xf", str(archive.absolute())]
        try:
            run(unpack, cwd=scratch, doing=f"unpack {archive}")
        except CommandError as error:
            raise BadInputError(str(error)) from None
        entries = sorted(scratch.iterdir())
        steps = [entry for entry in entries if not entry.name.startswith(("objects-", "releases-"))]
        damaged = [folder.name for folder in steps if not is_intact(folder, read_all=True)]
        if damaged or not steps:
            raise BadInputError(
                f"{archive} is damaged, or is no exported cache: {', '.join(damaged)}"
            )
        added = []
        for entry in entries:
            target = cache.root / entry.name
            with cache.locked(entry.name):
                if entry in steps and target.exists() and not is_intact(target):
                    cache.discard(target)
                if not target.exists():
                    added.append(entry.rename(target).name)
        return added
