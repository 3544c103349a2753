"""From a `.keras` file and a CSV to a yes, by the first three commands of docs/models.md."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.s390x]

# More than one batch.
ROWS = 300


def lstm(draw):
    return [[round(draw.gauss(0, 1), 3) for _ in range(12)] for _ in range(ROWS)]


def tabular(draw):
    countries, merchants = ["DE", "JP", "US", "São Tomé"], [5411, 5812, 7995]
    rows = (
        [number, draw.choice(countries), draw.choice(merchants), draw.randrange(50_000) / 100]
        for number in range(ROWS)
    )
    return [["id", "country", "merchant", "amount"], *rows]


def transformer(draw):
    return [[draw.randrange(16) for _ in range(8)] for _ in range(ROWS)]


@pytest.mark.parametrize("rows_of", [lstm, tabular, transformer])
def test_a_keras_model_and_a_csv_come_to_a_yes(tmp_path, command, rows_of):
    script = Path(__file__).parents[2] / "benchmarks/keras_models.py"
    making = [sys.executable, script, tmp_path, rows_of.__name__]
    subprocess.run(making, check=True, capture_output=True)
    model, rows = tmp_path / f"{rows_of.__name__}.keras", tmp_path / "rows.csv"
    rows.write_text("".join(",".join(map(str, row)) + "\n" for row in rows_of(random.Random(1))))

    status, out, _ = command("audit", model)
    if status:
        assert out.splitlines()[-1].startswith("No: ")
        assert "`tf-crossarch repair`" in out.splitlines()[-1]
        assert command("repair", model, "-o", tmp_path / "repaired")[0] == 0
        model = tmp_path / "repaired"
    status, out, _ = command("verify", model, "--inputs", rows, "--runner=qemu")
    answer = out.splitlines()[-1]
    assert (status, answer[:4], "for the inputs given" in answer) == (0, "Yes:", True), out
