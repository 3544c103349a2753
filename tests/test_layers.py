"""Imports run one way, in the order that docs/architecture.md gives."""

import re

from harness.bundled import PACKAGE

ORDER = """
    bundled errors signals workers values strategies judging formats probes protocol environments
    subjects runners engine operations api __init__ reports patching explaining
    models plugin cli __main__
""".split()


def test_no_package_imports_from_one_below_it():
    backwards = []
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for other in re.findall(r"^\s*from harness(?:\.| import )(\w+)", file.read_text(), re.M):
            if own == "workers" or ORDER.index(other) > ORDER.index(own):
                backwards.append(f"{file} imports {other}")
    assert backwards == []
