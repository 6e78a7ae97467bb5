"""Tables of text, as spreadsheets and programs save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

TABLE = [[1.5, -2, 0.003], [4, 5.25, 6]]


def save(text, encoding="utf-8"):
    Path("a.csv").write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3e-3\n4,5.25,6",
        "a,b,c\n1.5, -2, .003\n+4, 5.25, 6.\n",
        "\ufeffa,b,c\r\n1.5,-2,0.003\r\n\r\n4,5.25,6\r\n,,\r\n",
        "\ufeff1.5,-2,0.003\r4,5.25,6\r",
        "Run 5 of 7,,\n,,\na,b,c\n-,kg,s\n1.5,-2,0.003\n4,5.25,6\n",
        "Date:,2024\n\na,b,c\n1.5,-2,0.003,\n4,5.25,6,\n",
        "sep=;\na;b;c\n1,5;-2;0,003\n4;5,25;6\n",
        "1,5;−2;3,0E-03\n4;5,25;6\n",
        "a a\tb\tc\n1,5\t-2\t0,003\n4\t5,25\t6\n",
        '"a, b","two\nlines",c\n"1,5","-2","0,003"\n"4","5,25","6"\n',
        "# made by a script\n# a b c\n  1.5  -2    0.003\n  4 \t 5.25  6  \n# the end\n",
        "1,5 -2 0,003\n4 5,25 6\n",
        ",0,1,2\n0,1.5,-2,0.003\n1,4,5.25,6\n",
        '"","a","b","c"\n"one",1.5,-2,0.003\n"two",4,5.25,6\n',
        '"a" "b" "c"\n"1" 1.5 -2 0.003\n"7" 4 5.25 6\n',
        "a\tb\tc\n1\t1.5\t-2\t0.003\n2\t4\t5.25\t6\n",
        "a\tb\tc\nTP53\t1.5\t-2\t0.003\nMYC\t4\t5.25\t6\n",
        "a,b,c\n-,-,-\n1.5,-2,0.003\n4,5.25,6\n",
        "Two words\n0.15D+01 -2 0.3D-02\n4 5.25 6\n",
    ],
)
def test_ways_to_save_one_table(cli, text):
    save(text)
    assert_array_equal(cli.read("a.csv"), TABLE)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encodings_that_spreadsheets_use(cli, encoding):
    save("µm\t°C\tc\r\n1.5\t-2\t0.003\r\n4\t5.25\t6\r\n", encoding)
    assert_array_equal(cli.read("a.csv"), TABLE)


@pytest.mark.parametrize(
    "text", ["1.5\n2.05\n3", "Run 5\nmy signal\n1.5\n2.05\n3", "y\n1,5\n2,05\n3"]
)
def test_one_column_is_a_vector(cli, text):
    save(text)
    assert_array_equal(cli.read("a.csv"), [1.5, 2.05, 3], strict=True)


def test_column_by_name_or_number(cli):
    save("octane,900,902\n1.5,-2,0.003\n4,5.25,6\n")
    assert_array_equal(cli.read("a.csv:octane"), [1.5, 4])
    save("a,b,c\n12:00,-2,fine\n12:01,5.25,\n12:02,1,fine")
    assert_array_equal(cli.read("a.csv:2"), [-2, 5.25, 1])
    assert 'no column is "d"; there are a, b, c' in cli.error("convert a.csv:d -o b.npy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\r\n\r\n1,2,3\r\n4,5\r\n7,8,9\r\n", "line 4, column 3: the row ends at column 2"),
        ("1,2,3\n4,5,6,7\n7,8,9\n", "line 2, column 4: the row ends at column 4"),
        ("1,2\n3,4\n5\n", "line 3, column 2: the row ends at column 1"),
        ("a,b,c\n1,2,3\n4,x,6\n", 'line 3, column 2: "x" is not a number'),
        ("x,2,3\n4,5,6\n7,8,9\n", 'line 1, column 1: "x" is not a number'),
        ("a,b,c\n#N/A,2,3\n4,5,6\n", 'line 2, column 1: "#N/A" is not a number'),
        ("y\nNA\n1\n2\n", 'line 2, column 1: "NA" is not a number'),
        ("a,b,c\n1,,3\n4,5,6\n", "line 2, column 2: the cell is empty"),
        ("a;b\n1.234;2,5\n", 'line 2, column 1: "1.234" has a point'),
        ("a\tb\n1,234\t2\n", "decimal comma or a thousands separator"),
        ("1,5\n2,25\n", "one number with a decimal comma, or two integers"),
        ("y\nabout 5\n1\n", 'line 2, column 1: "about 5" is not a number'),
        ('y\n1\n""\n2\n', "line 3, column 1: the cell is empty"),
        ('a,b\n"1,234.5","2,5"\n', "without thousands separators"),
        (
            "a;b\n1.234.567;2.5\n",
            '"2.5" has a decimal mark, but line 2, column 1: "1.234.567" groups',
        ),
        ("a;b\n12,34.5;2\n", "save it as a plain number"),
        ("a,b\n(5),2\n", "save it as a plain number"),
        ("0,1,2\n0.5,1.5,2.5\n", "line 1: 0 and so on may be the column numbers"),
        ("a,b\n1,2\n1,\x1b[2J\n", '"\ufffd[2J" is not'),
        ("a,b,c\n1,2\n4,5,6\n", "line 2, column 3: the row ends at column 2"),
        ("a,b,c\n1,2,\n4,5,\n7,8,9\n", "line 2, column 3: the cell is empty"),
        ("a,b\n", "no row of numbers"),
    ],
)
def test_faults_are_placed(cli, text, message):
    save(text)
    error = cli.error("convert a.csv -o b.npy")
    assert error.startswith("error: a.csv: ")
    assert message in error


@pytest.mark.parametrize(("name", "delimiter"), [("b.csv", ","), ("b.tsv", "\t"), ("b.txt", None)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_written_numbers_read_back_exactly(cli, name, delimiter, dtype):
    array = (np.random.default_rng(0).standard_normal((5, 3)) * [1e-20, 1, 1e20]).astype(dtype)
    np.save("a.npy", array)
    cli(f"convert a.npy -o {name}")
    assert_array_equal(np.loadtxt(name, dtype, delimiter=delimiter), array)


def test_names_are_kept_as_text(cli):
    save('=A1;"a,b"\n1;2\n')
    cli("convert a.csv -o b.csv")
    assert Path("b.csv").read_text() == '\'=A1,"a,b"\n1.0,2.0\n'


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n"1,234.5","-2,000"\n0.125,"3,000,000"\n',
        "a\tb\n1,234.5\t-2,000\n0.125\t3,000,000\n",
        "a;b\n1.234,5;-2.000\n0,125;3.000.000\n",
        "a;b\n1\u00a0234,5;-2\u202f000\n0,125;3\u00a0000\u00a0000\n",
        "a;b\n1'234.5;-2'000\n0.125;3’000’000\n",
    ],
)
def test_thousands_separators(cli, text):
    save(text)
    assert_array_equal(cli.read("a.csv"), [[1234.5, -2000], [0.125, 3e6]])


def test_long_table_is_read_in_pieces(cli):
    table = np.random.default_rng(0).standard_normal((30000, 3))
    pd.DataFrame(table).to_csv("a.csv", sep=";", decimal=",", lineterminator="\r\n")
    assert_array_equal(cli.read("a.csv"), table)
    cli("convert as_read.npy -o b.csv")
    assert_array_equal(np.loadtxt("b.csv", delimiter=","), table)
    for row, message in [("0;1;x;3", 'line 30002, column 3: "x"'), ("0;1;2.5;3", "has a point")]:
        Path("c.csv").write_bytes(Path("a.csv").read_bytes() + row.encode())
        assert message in cli.error("convert c.csv -o b.npy")


@pytest.mark.parametrize("stand_in", ["", "NA"])
def test_empty_cells_are_holes_to_inpaint(cli, stand_in):
    waves = np.sin(np.outer(np.arange(200), [0.05, 0.08]))
    holed = waves.copy()
    holed[[50, 90, 90], [0, 0, 1]] = np.nan
    pd.DataFrame(holed, columns=["a", "b"]).to_csv("a.csv", index=False, na_rep=stand_in)
    Path("a.csv").write_text(Path("a.csv").read_text() + "\n\n")
    cli("inpaint a.csv -o b.csv")
    np.testing.assert_allclose(pd.read_csv("b.csv")[["a", "b"]], waves, atol=0.02)


@pytest.mark.parametrize(
    ("width", "text"), [(3, "1,2,3\n4,5,6\n"), (2, "1.0,2.0\n3.0,4.0\n5.0,6.0\n")]
)
def test_integers_are_written_so_that_they_read_back(cli, width, text):
    np.save("a.npy", np.arange(1, 7).reshape(-1, width))
    cli("convert a.npy -o b.csv")
    assert Path("b.csv").read_text() == text
    assert_array_equal(cli.read("b.csv"), np.load("a.npy"))
