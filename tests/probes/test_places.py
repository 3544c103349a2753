import json

import pytest

from harness.probes.places import Place, PlacesInFile
from harness.reports import summary
from harness.reports.merging import merge
from tests.end_to_end.commands import command
from tests.reports.samples import cell, report

SOURCE = b"""// On a BIG_ENDIAN machine...
#define MY_LITTLE_ENDIAN 1
int F(int x) {
  if (x && port::kLittleEndian ||
      !port::kLittleEndian) return 1;
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  x += 1;
#endif  // __BYTE_ORDER__
  return x;
}
"""


def test_a_place_is_a_branch_and_not_a_comment_or_a_definition():
    file = PlacesInFile("tensorflow/new.cc", SOURCE)
    assert file.starts == [4, 6]
    first, second = file.probes
    assert file.probes[second] == [((6, 1), (9, 0))]
    assert [place.is_unexplained for place in file.places({first})] == [False, True]


def test_a_file_that_is_out_of_reach_has_its_reason_and_no_probe():
    file = PlacesInFile("tensorflow/core/util/gpu_things.h", SOURCE)
    assert (file.probes, file.places(())[0].out_of_reach) == ({}, "it is for GPUs")


def test_a_night_names_the_place_that_no_shard_reached(tmp_path):
    def shard(number, dtype):
        places = tuple(Place(path="a.cc", line=line, ran=line == number) for line in (1, 2, 3))
        return tmp_path / f"{number}.json", report(cell(dtype), shard=(number, 2), places=places)

    (line,) = summary.reach(merge([shard(1, "int32"), shard(2, "int64")], tmp_path / "all.json"))
    assert "2 of 3 places" in line
    assert line.endswith("No scenario reached a.cc:3")


@pytest.mark.s390x
@pytest.mark.slow
def test_the_command_tells_what_ran_on_s390x_from_what_did_not():
    cells = "BuildFromFile-py-s390x-to-lite and uint32"
    ran = command("places", "--json", "--xarch-runner=qemu", "-k", cells)
    assert ran.returncode == 1, ran.stderr
    (places,) = json.loads(ran.stdout)["places"].values()
    reached = {place["path"].rpartition("/")[2] for place in places if place["ran"]}
    assert reached == {"flatbuffer_utils.py", "model_builder_base.h"}
    assert any(place["path"].endswith("saved_model/reader.cc") for place in places)
