import io
import random
import subprocess
import tarfile

import pytest

from harness.debian.sorted_tarballs import narrowed

LONG = "long" * 30
NAMES = [
    f"top/{project}/{file}"
    for project in ("a", "b", "b-more", "c", "d", "e", "f", "z")
    for file in ("1", f"2{LONG}", "3", "4")
]


def tarball_of(folder, names, block_size):
    sizes = random.Random(1)
    with tarfile.open(folder / "all.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(content := name.encode() * sizes.choice([1, 30, 900]))
            archive.addfile(member, io.BytesIO(content))
    subprocess.run(["xz", "--keep", f"--block-size={block_size}", folder / "all.tar"], check=True)
    return folder / "all.tar.xz"


def contents(file):
    with tarfile.open(file) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


@pytest.mark.parametrize("block_size", [4096, 5000, 30_000])
@pytest.mark.parametrize("projects", ["a", "b e", "z"])
def test_the_wanted_folders_come_whole_and_most_others_are_passed_over(
    tmp_path, block_size, projects
):
    tarball = tarball_of(tmp_path, NAMES, block_size)
    found = contents(narrowed(tarball, projects.split(), tmp_path / "less.tar"))
    assert {name for name in NAMES if name.split("/")[1] in projects.split()} <= found.keys()
    assert found.items() < contents(tarball).items()


@pytest.mark.parametrize(("names", "block_size"), [(NAMES[::-1], 4096), (NAMES, 1 << 24)])
def test_one_that_is_out_of_order_or_in_one_block_is_read_whole(tmp_path, names, block_size):
    tarball = tarball_of(tmp_path, names, block_size)
    assert narrowed(tarball, ["b"], tmp_path / "less.tar") == tarball
