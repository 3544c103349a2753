"""Each kind of file gives the values that its maker meant, or a message that names the cause."""

import base64
import gzip
import json

import numpy as np
import pytest

from harness import Tensor, as_dtype, record_file
from harness.errors import BadInputError
from harness.models.inputs.files import read_inputs
from harness.models.inputs.fitting import given_inputs
from harness.models.verifying.signatures import Input, Signature
from harness.values.arrays import as_tensor

CLEAN = 'amount,city,count\n1234.5,Zürich,3\n0.25,"Paris, TX",9007199254740993\n'


def signature(**inputs):
    wanted = {
        n: Input(f"{n}:0", as_dtype(dtype).enum, shape) for n, (dtype, shape) in inputs.items()
    }
    return Signature("serve", None, None, wanted, {})


def tensor(dtype, values):
    return as_tensor(np.array(values, object if dtype == "string" else None), as_dtype(dtype))


TABLE = signature(amount=("float32", (-1, 1)), city=("string", (-1,)), count=("int64", (-1, 1)))
ROWS = {
    "amount": tensor("float32", [[1234.5], [0.25]]),
    "city": tensor("string", ["Zürich", "Paris, TX"]),
    "count": tensor("int64", [[3], [2**53 + 1]]),
}
SERIALIZED = signature(examples=("string", (-1,)))


@pytest.fixture
def read(tmp_path):
    def batches(name, content, wanted=TABLE, schema=None):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        given = given_inputs([wanted], read_inputs(schema, tmp_path / name))
        return [batch.tensors for batch in given[wanted]]

    return batches


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        "amount\tcity\tcount\n1234.5\tZürich\t3\n0.25\tParis, TX\t9007199254740993".encode(
            "utf-16"
        ),
        "sep=;\namount;city;count\n1234,5;Zürich;3\n0,25;Paris, TX;9007199254740993\n;;\n",
        "Payments,,\n\n Amount ,CITY,count\n1234.5,Zürich,3.0\n,,\n"
        '0.25,"Paris, TX", 9007199254740993',
        ",count,label,city,amount,\n0,3,no,Zürich,1234.5,\n"
        '1,9007199254740993,yes,"Paris, TX",.25,\n',
    ],
)
def test_a_csv_as_people_save_it(read, content):
    assert read("rows.csv", content) == [ROWS]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("1234.5", '"1,234"'), "line 2 has '1,234' in amount.*thousands"),
        ("amount;city;count\n1.234;a;3\n0,25;b;4\n", "line 2 has '1.234' in amount.*thousands"),
        (CLEAN.replace("1234.5", '"1,234.5"'), "line 2 .* no plain number"),
        (CLEAN.replace("0.25", ""), "line 3 has '' in amount"),
        (CLEAN.replace("9007199254740993", "9.0072E+15"), "line 3 .* no exact value of int64"),
        (CLEAN.replace('"Paris, TX"', "Paris, TX"), "line 3 has 4 cells, not 3"),
        (CLEAN.replace("city", "town"), r"no column for city: string\[\?\]"),
        ("amount,city,count\n", "has no rows"),
        (CLEAN + '1,"open', "as CSV, near line 4"),
    ],
)
def test_a_csv_that_could_be_misread_is_refused(read, content, cause):
    with pytest.raises(BadInputError, match=cause):
        read("rows.csv", content)


@pytest.mark.parametrize("header", ["", "t0,t1,t2,t3\n", "x[0],x[1],x[2],x[3]\n"])
def test_one_input_takes_every_column_and_rows_beyond_its_batch_come_in_turn(read, header):
    wanted = signature(x=("int32", (2, 2, 2)))
    found = read("rows.csv", f"{header}1,2,3,4\n5,6,7,8\n9,10,11,12\n", wanted)
    assert [each["x"].words.tolist() for each in found] == [
        [1, 2, 3, 4, 5, 6, 7, 8],
        [9, 10, 11, 12, 1, 2, 3, 4],
    ]


def test_many_rows_are_never_held_at_once_and_none_is_lost(read, tmp_path):
    wanted, rows = signature(x=("int32", (-1, 1))), np.arange(1000)
    np.save(tmp_path / "rows.npy", rows)
    for found in (
        read("rows.npy", None, wanted),
        read("rows.csv", "\n".join(map(str, rows)), wanted),
    ):
        assert max(each["x"].size for each in found) == 256
        assert [n for each in found for n in each["x"].words] == rows.tolist()


def test_both_forms_of_a_rest_request(read):
    columns = {
        "amount": [[1234.5], [0.25]],
        "city": ["Zürich", "Paris, TX"],
        "count": [3, 2**53 + 1],
    }
    rows = [{name: each[at] for name, each in columns.items()} for at in (0, 1)]
    for body in {"inputs": columns}, {"instances": rows, "signature_name": "serve"}:
        assert read("request.json", json.dumps(body)) == [ROWS]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[1, 2]", 'either "instances" or "inputs"'),
        ('{"instances": [[1], [1, 2]]}', "lists of different lengths"),
        ('{"instances": [{"x": 1}, {"y": 1}]}', "instance 2"),
        ('{"instances": [null]}', "None among its numbers"),
        ('{"instances": [1.5]}', "its dtype is float64, not int32"),
        ('{"instances": [1], "signature_name": "other"}', "for the signature other"),
        ('{"instances": [1', "as a request to TF Serving"),
    ],
)
def test_a_bad_rest_request(read, body, cause):
    with pytest.raises(BadInputError, match=cause):
        read("request.json", body, signature(x=("int32", (-1,))))


def examples(schema):
    def one(amount, city, count):
        lists = {
            "amount": {"float_list": {"value": [amount]}},
            "count": {"int64_list": {"value": [count]}},
        }
        feature = {**lists, "city": {"bytes_list": {"value": [city]}}}
        return schema.new("Example", features={"feature": feature}).SerializeToString()

    numbers = (ROWS[name].words.tolist() for name in ("amount", "count"))
    return [*map(one, next(numbers), ROWS["city"].strings, next(numbers))]


@pytest.mark.wheel
def test_examples_are_rows_for_a_model_that_takes_their_features(read, schema):
    content = record_file(examples(schema))
    assert read("a.tfrecord", content, TABLE, schema) == [ROWS]
    assert read("a.tfrecord.gz", gzip.compress(content), TABLE, schema) == [ROWS]
    with pytest.raises(BadInputError, match="cut or damaged at record 2"):
        read("a.tfrecord", content[:-1], TABLE, schema)


@pytest.mark.wheel
def test_an_example_that_ends_in_zero_arrives_whole(read, schema):
    zero = schema.new("Example", features={"feature": {"f": {"float_list": {"value": [0]}}}})
    whole = zero.SerializeToString()
    assert whole.endswith(bytes(4))
    body = json.dumps({"instances": [{"b64": base64.b64encode(whole).decode()}]})
    for name, content in ("a.tfrecord", record_file([whole])), ("a.json", body):
        assert read(name, content, SERIALIZED, schema) == [{"examples": Tensor.of_strings([whole])}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"PK\x03\x04", "Save a workbook as CSV"),
        ("a.csv", b"", "empty"),
        ("a.npy", b"no", "NumPy"),
    ],
)
def test_other_files_are_named_for_what_they_are(read, name, content, cause):
    with pytest.raises(BadInputError, match=cause):
        read(name, content)


def test_a_space_after_every_comma_is_no_part_of_a_value(read):
    assert read("spaced.csv", CLEAN.replace(", ", ",").replace(",", ", ")) == read("a.csv", CLEAN)
    assert read("b.csv", CLEAN.replace(",Z", ", Z")) != read("a.csv", CLEAN)


def test_numbered_columns_go_by_their_numbers(read):
    wanted = signature(x=("int32", (-1, 3)))
    shuffled = read("a.csv", "x_10,x_2,x_9\n3,1,2\n", wanted)
    assert shuffled == read("b.csv", "1,2,3\n", wanted)


def test_a_table_is_not_fed_to_the_signature_that_takes_examples(tmp_path):
    (tmp_path / "rows.csv").write_text(CLEAN)
    assert [*given_inputs([SERIALIZED, TABLE], read_inputs(None, tmp_path / "rows.csv"))] == [TABLE]
