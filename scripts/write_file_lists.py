"""Writes `harness/cpp/lists/` afresh, for a new pinned tree, wheel or quick profile.

It searches for every file and compiles each alone, which takes half an hour on two cores.
"""

import shutil
from collections.abc import Iterable

from harness.cpp import file_lists, protos
from harness.cpp.contents import Contents
from harness.cpp.sources import WORKER
from harness.cpp.upstream.files import is_test_file
from harness.cpp.upstream.programs import HELPERS, Programs, list_for
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope, bundled_cells, kernels_of
from harness.kinds.upstream_tests.running import endpoint_for
from harness.settings import Settings
from harness.subjects.subject import stock_endpoints
from harness.subjects.tree_subject import TreeSubject
from harness.values.architectures import S390X
from harness.values.endpoints import Endpoint
from harness.wheels.catalogue import CONVERTED, catalogue


def files_needed(pool: WorkerPool) -> dict[str, Iterable[str]]:
    cache, scope = pool.subjects.cache, Scope(pool.subjects, PROFILES["quick"])
    cells = bundled_cells(stock_endpoints(), scope)
    kernels = kernels_of(cells, scope)
    protoc = cache.get(protos.protoc(pool.subjects.tree().libraries))
    found: dict[str, Iterable[str]] = {"protoc": (protoc / protos.LINKED).read_text().split()}
    for recipe in (each.recipe for each in pool.subjects if isinstance(each, TreeSubject)):
        with_kernels = recipe.derived(S390X, {}, {}, kernels(Endpoint.of(recipe.name, S390X)))
        stock, whole = (Contents.of(cache.get(s)) for s in (recipe.stock(S390X), with_kernels))
        found[recipe.name] = stock.linked
        found[f"{recipe.name}-kernels"] = {*whole.linked} - {*stock.linked}
        tests = (c.test_file for _, c in cells if c.test_file and c.reader.subject == recipe.name)
        steps = (Programs(recipe, S390X).of(test, {}, {}) for test in tests)
        helpers = {name for step in steps for name in Contents.of(cache.get(step)).linked}
        found[f"{recipe.name}-tests"] = {
            n for n in helpers - {*whole.linked} if not is_test_file(n)
        }
        for helper, test in HELPERS.items():
            if endpoint_for(test).subject == recipe.name:
                linked = Contents.of(cache.get(Programs(recipe, S390X).of(test, {}, {}))).linked
                own = {test, test.replace("_test.cc", ".cc"), *whole.linked, *helpers}
                found[list_for(helper)] = {*linked} - own
    return found


def converted_ops(pool: WorkerPool) -> list[str]:
    folder = pool.subjects.cache.get(catalogue(pool.subjects.wheel.pin(), None, None))
    return (folder / CONVERTED).read_text().split()


def write(name: str, lines: Iterable[str]) -> None:
    file_lists.FOLDER.mkdir(exist_ok=True)
    (file_lists.FOLDER / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    shutil.rmtree(file_lists.FOLDER, ignore_errors=True)
    with WorkerPool(Settings(runner="qemu")) as pool:
        write("converted-ops", converted_ops(pool))
        cells = (cell for _, cell in bundled_cells(stock_endpoints()))
        write("swept-ops", (str(cell.op) for cell in cells if cell.scenario == "kernel_tensorflow"))
        for program, files in files_needed(pool).items():
            write(program, (name for name in files if not name.startswith(WORKER)))
