"""Each format against its own specification, and against another program's reader or writer."""

import gzip
import io
import json
import re
import zipfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

import gputree
from gputree.cli.options import ReadOptions
from gputree.cli.reading.training import Roles, read_training
from reference.reference_tables import TABLES
from reference.weka import assert_equals_weka

ARFF = """\
% A comment, and then a blank line

@RELATION 'two words'
@Attribute 'leaf size' REAL % in cm
@attribute\tcount\tinteger
@attribute sky{sunny, 'light, rain',"it's \\"grey\\"", '?', NA, never}
@attribute note string
@attribute seen date
@attribute day DATE "dd/MM/yyyy"
@attribute y {yes,no}
@DATA
1.5, 3, 'light, rain', '50% off', 2001-04-03T12:12:12, 01/02/2024, no % a remark
% between rows
?\t2.5\t"it's \\"grey\\""\t'a\\nb'\t?\t?\tyes
-1e2,0,'?',007,?,'31/12/1999',yes
{0 4, 2 NA, 3 x, 6 no}
{ }
"""
NAMES = """\
| The classes come first.
>50K, <=50K.

age: continuous.   | in years
work   class: Private, Self\\, inc, St\\. Ives,
    Never.
row: ignore.
town: discrete 20
"""
DATA = "39, Self\\, inc, 1, Oslo, <=50K\n\n?, St. Ives, 2, ?, >50K.  | a remark\n"


def test_arff(read):
    assert read(ARFF, "t.arff") == {
        "leaf size": [1.5, None, -100, 4, 0],
        "count": [3, 2.5, 0, 0, 0],
        "sky": ["light, rain", 'it\'s "grey"', "?", "NA", "sunny"],
        "note": ["50% off", "a\nb", "007", "x", None],
        "seen": [datetime(2001, 4, 3, 12, 12, 12), None, None, None, None],
        "day": [datetime(2024, 2, 1), None, datetime(1999, 12, 31), None, None],
        "y": ["no", "yes", "yes", "no", "yes"],
    }
    assert read(gzip.compress(ARFF.encode()), "download.gz") == read(ARFF, "t.arff")


def test_arff_declares_the_levels_and_the_task(run):
    header = "@relation r\n@attribute x {3,1,2}\n@attribute y numeric\n@data\n"
    Path("t.arff").write_text(header + "1,0\n3,1\n" * 5)
    assert "regression of y" in run("fit t.arff -t y -o model.json").words
    assert gputree.load("model.json").schema_.features[0].categories == ("3", "1", "2")
    assert run("predict model.json t.arff").out.split()[1:3] == ["0", "1"]
    assert "classification of y" in run("fit t.arff -t y --task classification").words


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1e2,0,'?'", "low,0,'fog'", "2 columns.*'leaf size' has 'low'.*'sky' has 'fog'"),
        ("-1e2,0,", "-1e2,", "line 15 has 6 values, but 7 are declared"),
        ("007", "'007", "quote on line 15"),
        ("{0 4,", "{7 4,", "line 16 is not pairs"),
        ("1999',yes", "1999',yes,{2}", "line 15 has a weight"),
        ("note string", "note relational", "line 7 is not numeric"),
        ("@DATA", "", "line 12 is not an ARFF declaration"),
    ],
)
def test_a_faulty_arff_names_its_line_or_column(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(ARFF.replace(old, new), "t.arff")


def as_arff(table):
    lines = ["@relation table"]
    for name, column in table.items():
        is_nominal = column.dtype == "category"
        kind = "{" + ",".join(column.cat.categories) + "}" if is_nominal else "numeric"
        lines.append(f"@attribute '{name}' {kind}")
    return "\n".join([*lines, "@data", table.to_csv(header=False, index=False, na_rep="?")])


def test_arff_reads_as_in_scipy(read):
    text = as_arff(TABLES["survey-gaps"]())
    found, (expected, _) = read(text, "t.arff", "target"), arff.loadarff(io.StringIO(text))
    for name, values in found.items():
        if expected[name].dtype.kind == "f":
            np.testing.assert_array_equal(np.array(values, float), expected[name])
        else:
            assert [(value or "?").encode() for value in values] == list(expected[name])


@pytest.mark.parametrize("name", ["wine", "survey", "survey-gaps", "survey-nominal"])
def test_c45_gives_j48s_tree_from_an_arff(run, name):
    X = TABLES[name]()
    Path("t.arff").write_text(as_arff(X))
    run("fit t.arff -t target --algorithm c45 --holdout 0 -o model.json")
    reference = Path(__file__).parents[1] / "reference" / "trees" / f"{name}.j48.json.gz"
    result = json.loads(gzip.decompress(reference.read_bytes()))["configs"]["default"]
    y = X.pop("target")
    assert_equals_weka(gputree.load("model.json"), X, y, result)


@pytest.mark.parametrize("name", ["t.data", "t.test"])
def test_c45s_files(read, tmp_path, name):
    (tmp_path / "t.names").write_text(NAMES)
    assert read("|1x3 Cross validator\n" + DATA, name, "class") == {
        "age": [39, None],
        "work class": ["Self, inc", "St. Ives"],
        "town": ["Oslo", None],
        "class": ["<=50K", ">50K"],
    }
    data = read_training(tmp_path / name, ReadOptions(), Roles("class"))
    assert data.y.chunk(0).dictionary.to_pylist() == [">50K", "<=50K"]
    with pytest.raises(ValueError, match="'work class' has 'Public'"):
        read(DATA.replace("St. Ives", "Public"), name, "class")


def test_names_in_prose_are_not_used(read, tmp_path, capsys):
    (tmp_path / "t.names").write_text("1. Title: Iris Plants\n\nIt is the best known table.\n")
    with pytest.raises(ValueError, match="--columns"):
        read("5.1,3.5,a\n4.9,3.0,a\n", "t.data")
    assert "t.names is not a list of classes" in capsys.readouterr().err


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_gives_the_tree_of_its_matrix(run, zero_based):
    X = sparse.random_array((300, 20), density=0.3, rng=0, format="csr")
    X.data = X.data.round(3)
    y = np.where(X[:, [0, 7]].sum(axis=1) > 0.3, 1, -1)
    dump_svmlight_file(X, y, "train", zero_based=zero_based, comment="a remark")
    run("fit train -t class --pruning none -o model.json")
    expected = gputree.DecisionTreeClassifier(random_state=0).fit(X, y)
    assert gputree.export_text(gputree.load("model.json")) == gputree.export_text(expected)
    # Nothing in these rows shows where the indices start, or how many there are.
    Path("new.svm").write_text(f"+1 {8 - zero_based}:0.9 500:1 # a remark\n-1\n")
    assert run("predict model.json new.svm").out.split() == ['"prediction"', "1", "-1"]
    assert "tree 100.0%" in run("evaluate model.json new.svm").words


def test_libsvm_stays_sparse(tmp_path):
    (path := tmp_path / "t.svm").write_text("1 1:1 50000:2\n0 qid:3 2:1\n" * 500)
    data = read_training(path, ReadOptions(), Roles("class"))
    X = data.X(next(data.batches()))
    assert (X.shape, X.nnz, X[0, 49_999]) == ((1000, 50_000), 1500, 2)


@pytest.mark.parametrize("row", ["1 3:1 2:1", "1 a:1", "one 1:1", f"1 {10**12}:1"])
def test_a_faulty_libsvm_row_is_refused(read, row):
    with pytest.raises(ValueError, match="not `label index:value"):
        read(f"0 1:1\n{row}\n", "t.svm", "class")


def test_json_lines(read, capsys):
    rows = [
        {"n": 1, "code": "007", "at": {"day": "2024-01-31"}, "ok": True, "y": "NA"},
        {"y": "é", "n": 1.6, "code": "12", "ok": None, "late": 2**53 + 1},
    ]
    assert read("\r\n\r\n".join(map(json.dumps, rows)), "t.jsonl") == {
        "n": [1, 1.6],
        "code": ["007", "12"],
        "at.day": [date(2024, 1, 31), None],
        "ok": [True, None],
        "late": [None, 2**53 + 1],
        "y": ["NA", "é"],
    }
    assert "'code' has numbers that are stored as text" in capsys.readouterr().err


def test_a_json_number_has_a_decimal_point(read):
    rows = '{"x": 1.125, "y": 1.125}\n{"x": 950, "y": 950}'
    assert read(rows, "t.jsonl", decimal=",") == {"x": [1.125, 950], "y": [1.125, 950]}


@pytest.mark.parametrize("line", ['{"x": 2, "y"', "[1, 2]", "[" * 100_000], ids=len)
def test_a_faulty_json_line_is_named(read, line):
    with pytest.raises(ValueError, match="line 2 is not one JSON object"):
        read('{"x": 1, "y": 1}\n' + line, "t.jsonl")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_a_workbook(read, capsys):
    rows = [
        ["Sales"],
        [],
        ["code", 2024, "price", "day", "ok", "y"],
        ["007", 1, 1.125, date(2024, 2, 1), True, "a "],
        [],
        ["12", 2, "n/a", datetime(2024, 1, 2, 9, 30), False, "b"],
        ["Total", 3, 1.125],
    ]
    content = workbook(Empty=[], Sales=rows, Other=[["x", "y"], [1, "p"]])
    assert read(content, "t.xlsx") == {
        "code": ["007", "12"],
        "2024": [1, 2],
        "price": [1.125, None],
        "day": [datetime(2024, 2, 1), datetime(2024, 1, 2, 9, 30)],
        "ok": [True, False],
        "y": ["a", "b"],
    }
    assert "read the sheet 'Sales'; --sheet" in capsys.readouterr().err
    assert read(content, "t.xlsx", sheet="Other") == {"x": [1], "y": ["p"]}
    with pytest.raises(ValueError, match="no sheet is named 'Costs'"):
        read(content, "t.xlsx", sheet="Costs")


def test_numbers_typed_as_text_in_a_workbook(read):
    rows = [["typed", "x", "z", "y"], [1.125, "3.500", "$2,5", "a"], [950, 7, "$4", "b"]]
    expected = {"typed": [1.125, 950], "x": [3500, 7], "z": [2.5, 4], "y": ["a", "b"]}
    assert read(workbook(Sheet=rows), "t.xlsx") == expected
    rows[1][2] = "$2"
    with pytest.raises(ValueError, match=r"'x', '3.500' \(row 1\) could be"):
        read(workbook(Sheet=rows), "t.xlsx")


def test_a_workbook_beyond_the_limit_is_refused(read):
    content = workbook(Sheet=[["x", "y"], *[[1, 2]] * 5000])
    with pytest.raises(ValueError, match="beyond --memory-limit"):
        read(content, "t.xlsx", memory_limit="100kB")


@pytest.mark.parametrize("states_its_size", [True, False])
def test_a_far_cell_does_not_fill_the_memory(read, states_its_size):
    small = workbook(Sheet=[["x", "y"], [1, 2], *[[]] * 997, {"ALL": 1}])
    with (
        zipfile.ZipFile(io.BytesIO(small)) as old,
        zipfile.ZipFile(far := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, part if states_its_size else re.sub(rb"<dimension.*?>", b"", part))
    with pytest.raises(ValueError, match="beyond --memory-limit"):
        read(far.getvalue(), "t.xlsx", memory_limit="10MB")


@pytest.mark.parametrize("name", ["t.xlsx", "t.jsonl"])
def test_pandas_files_give_the_model_of_their_csv(run, name):
    source = Path(__file__).parents[2] / "examples" / "penguins.csv"
    table = pd.read_csv(source)
    table.to_excel("t.xlsx", index=False)
    table.to_json("t.jsonl", orient="records", lines=True)

    def results(file):
        run("fit", file, "-t species --pruning none --holdout 0 -o model.json")
        return run("show model.json").out, run("predict model.json", file, "--proba").out

    assert results(name) == results(source)
