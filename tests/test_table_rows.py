"""No row or column of a table is lost, added or changed without a word."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cosparse as cs

RNG = np.random.default_rng(0)
WAVE = np.sin(np.arange(200) / 9)
NOISY = np.round(WAVE + 0.1 * RNG.standard_normal(200), 4)
RESTORERS = ["denoise", "denoise --noise-std 0.1", "inpaint", "deblur --kernel k.npy"]


def converted(cli, text, picked=""):
    """The array that is read, and the notes."""
    Path("a.csv").write_bytes(text.encode())
    notes = cli(f"convert a.csv{picked} -o a.npy")["notes"]
    return np.load("a.npy").tolist(), "\n".join(notes)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Points,3\nStep,0.5\nT,CH1\n0.0,1.5\n0.5,2.5\n1.0,3.5\n", "lines 1, 2: text above"),
        ("Gain,2\n" * 60 + "T,CH1\n0.0,1.5\n0.5,2.5\n1.0,3.5\n", "7, 8 and 52 more"),
        ("% Nodes: 3\n% x  u\n0.0 1.5\n0.5 2.5\n1.0 3.5\n", "line 1: a comment"),
        ('0.0 1.5\n# probe "A\n0.5 2.5\n1.0 3.5\n', "line 2: a comment"),
        ("a,b\n0.0,1.5\n#0.2,9.5\n0.5,2.5\n1.0,3.5\n", "line 3: a comment"),
        ("a,b\r\n0.0,1.5\r\n\r\n0.5,2.5\r\n1.0,3.5\r\n,\r\n", "lines 3, 6: empty"),
        ("a,b\r\r\ns,V\r\r\n0.0,1.5\r\r\n0.5,2.5\r\r\n1.0,3.5\r\r\n", "line 2: units"),
        ("a,b\n0.0,1.5\n0.5,2.5\n1.0,3.5\nSource: us,\n", "line 5: text below"),
        ("id,a,b\nP,0.0,1.5\nQ,0.5,2.5\nR,1.0,3.5\nTotal,1.5,7.5\n", "line 5: a total"),
        ("id,a,b\n#1,0.0,1.5\nS2,0.5,2.5\n#3,1.0,3.5\n", "without measurements: id"),
        ('id,a,b\nP,0.0,1.5\n"Q\nq",0.5,2.5\nR,1.0,3.5\n', "line 4: part of a quoted cell"),
        (",900,902\n0,0.0,1.5\n1,0.5,2.5\n2,1.0,3.5\n", "taken as names"),
        ("id,900,902\nP,0.0,1.5\nQ,0.5,2.5\nR,1.0,3.5\n", "taken as names"),
        ("a,b,remark\n0.0,1.5,\n0.5,2.5,\n1.0,3.5,\n", "without measurements: remark"),
        ("K,Na\n0.0,1.5\n0.5,2.5\n1.0,3.5\n", ""),
    ],
    ids=lambda text: text[:24],
)
def test_what_is_skipped_gets_a_note(cli, text, note):
    array, notes = converted(cli, text)
    assert array == [[0, 1.5], [0.5, 2.5], [1, 3.5]]
    assert note in notes if note else not notes


def test_labels_with_spaces_and_digits_do_not_move_the_separator(cli):
    assert converted(cli, "name,v\nPlot 1,15\nPlot 2,25\n")[0] == [15, 25]
    assert converted(cli, "name,v\nRun 1 2 of 3,1.5\nRun 2 2 of 3,2.5\n")[0] == [1.5, 2.5]


def test_unlabelled_sums_and_lost_characters_get_a_note(cli):
    assert "the sum of the others" in converted(cli, "a,b\n1,5\n3,1\n2,2\n4,1\n10,9\n")[1]
    Path("a.csv").write_bytes("µV,°C\n1.5,2\n".encode("cp1252"))
    assert "not UTF-8" in cli("convert a.csv -o b.csv")["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y\n1.5\n\n2.5\n", "line 3, column 1: the cell is empty"),
        ("a,b\n,\n1.5,2\n3,4\n", "line 2, column 1: the cell is empty"),
        ("id,a\nS1,<LOD\nS2,n.d.\nS3,1.5\nS4,2.5\n", 'line 2, column 2: "<LOD"'),
        ("id,a\nS1,pending\nS3,1.5\n", 'line 2, column 2: "pending"'),
        ("%\t1;  1;-y||", "no row of numbers"),
        ("0\n101.5\n102.5\n", "the column numbers that pandas writes"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", "the column numbers that pandas writes"),
        ("900,902,904\n" + "1.5,0.5,2.5\n" * 5, "the column numbers that pandas writes"),
        ("a;b\n1.234;987\n999;5\n", "a decimal point or a thousands separator"),
        (" (1.0e+00+2.0e+00j)\n (3.0e+00+4.0e+00j)\n", "but complex"),
    ],
)
def test_doubtful_rows_are_refused(cli, text, message):
    Path("a.csv").write_text(text)
    assert message in cli.error("convert a.csv -o b.npy")


@pytest.mark.parametrize(
    ("text", "picked", "shape"),
    [
        ("y\r\n1\r\n2\r\n\r\n4\r\n5\r\n6\r\n", "", (6,)),
        ("a,b\n,\n2,9\n3,8\n4,7\n,\n6,5\n7,4\n,\n", "", (8, 2)),
        ("a,b\n1,\n2,\n3,\n4,5\n5,6\n", "", (5, 2)),
        ("site,y\nP,\nP,\nP,3.5\nP,4.5\nP,5.5\nP,\n", ":y", (6,)),
    ],
)
def test_gaps_keep_their_rows(cli, text, picked, shape):
    Path("a.csv").write_bytes(text.encode())
    cli(f"inpaint a.csv{picked} -o b.npy")
    assert np.load("b.npy").shape == shape
    assert np.isfinite(np.load("b.npy")).all()


@pytest.mark.parametrize("command", RESTORERS)
def test_times_and_labels_pass_through_in_place(cli, command):
    np.save("k.npy", [0.25, 0.5, 0.25])
    signal = np.where(np.arange(200) == 70, np.nan, NOISY) if command == "inpaint" else NOISY
    columns = {
        "Zeit": np.cumsum(RNG.uniform(0.01, 0.3, 200)).round(1),
        "site": ["north, upper", "#2"] * 100,
        "value": signal,
        "timestamp": 1_700_000_000_123_456_789 + np.arange(200),
        "trial_id": np.arange(200) // 50,
    }
    pd.DataFrame(columns, pd.date_range("2024-01-01", periods=200, freq="h")).to_csv("a.csv")
    np.save("a.npy", signal)
    cli(f"{command} a.npy -o alone.npy")
    cli(f"{command} a.csv -o b.csv")
    before, after = (pd.read_csv(name, dtype=str) for name in ["a.csv", "b.csv"])
    assert list(after) == list(before)
    assert_allclose(after.pop("value").astype(float), np.load("alone.npy"))
    assert after.equals(before.drop(columns="value"))
    assert "without measurements: 1, site" in cli(f"{command} a.csv -o b.npy")["notes"][0]
    assert_array_equal(np.load("b.npy")[:, :2], np.c_[columns["Zeit"], np.load("alone.npy")])


def test_what_passes_through_reads_back_and_stays_text(cli):
    Path("a.csv").write_text("time;who;v\n0,5;=A1;1,5\n1,5;;2,5\n")
    cli("convert a.csv -o b.csv")
    assert Path("b.csv").read_text() == "time,who,v\n0.5,'=A1,1.5\n1.5,,2.5\n"
    cli("convert a.csv -o b.txt")
    assert cli.read("b.txt").tolist() == [[0.5, 1.5], [1.5, 2.5]]


def test_columns_are_chosen_or_ignored_in_any_case(cli):
    frame = pd.DataFrame({"Time": np.arange(200.0), "Left": NOISY, "Right": NOISY[::-1]})
    frame.to_csv("a.csv", index=False)
    assert_array_equal(cli.read("a.csv:RIGHT,1"), frame[["Right", "Time"]])
    assert_array_equal(cli.read("a.csv --ignore left"), frame[["Time", "Right"]])
    np.save("left.npy", NOISY)
    np.save("A.npy", np.eye(200))
    for choice in ["--columns left", "--ignore RIGHT"]:
        cli(f"denoise a.csv {choice} -o b.csv")
        result = pd.read_csv("b.csv")
        assert result[["Time", "Right"]].equals(frame[["Time", "Right"]])
        assert np.std(result["Left"] - WAVE) < 0.05
        assert cli(f"analyze a.csv {choice}")["p"] == cli("analyze left.npy")["p"]
        assert cli(f"recover a.csv {choice} --matrix A.npy --lam 1 -o x.npy")["shape"] == [200]
        assert cli(f"learn dictionary a.csv {choice} --iterations 1 -o m.npz")["shape"] == [64]
    assert "only a table" in cli.error("convert left.npy --columns 1 -o b.npy")


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    area, zone = rng.uniform(50, 150, 300), rng.choice(["east", "east", "north", "west"], 300)
    porch = np.where(rng.random(300) < 0.3, np.nan, rng.uniform(0, 10, 300))
    price = 2 * area + 40 * (zone == "north") + np.nan_to_num(3 * porch) + rng.normal(size=300)
    names = [f"lot {index}" for index in range(300)]
    return pd.DataFrame({"lot": names, "area": area, "zone": zone, "porch": porch, "Price": price})


def test_regression_takes_categories_and_empty_cells(cli, houses):
    houses.loc[4, "Price"] = np.nan
    houses.to_csv("a.csv")
    summary = cli("recover a.csv --target price -o c.csv")
    assert summary["rows"] == 299
    for note in ["line 6: the target", "categories: zone", "means: porch", "nothing: lot"]:
        assert note in "\n".join(summary["notes"])
    found = pd.read_csv("c.csv", index_col="name")["coefficient"][1:]
    expected = {"area": 2, "zone is north": 40, "zone is west": 0, "porch": 3}
    expected["porch is empty"] = -3 * houses["porch"].mean()
    assert dict(found) == pytest.approx(expected, abs=0.4)

    known = houses.dropna(subset="Price")
    model = cs.sklearn.CompressibleRegressor().fit(known.drop(columns="Price"), known["Price"])
    assert list(model.coef_names_) == list(found.index)
    assert_allclose(model.coef_, found, atol=1e-6)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_frames_predict_with_new_categories_and_gaps(houses, dtype):
    X, y = houses.drop(columns="Price").astype({"zone": dtype, "porch": "Float64"}), houses["Price"]
    model = cs.sklearn.CompressibleRegressor().fit(X, y)
    mean, std = model.predict(X, return_std=True)
    assert np.mean(abs(mean - y) < 2 * std) > 0.9
    assert std.max() < 1.5
    new = pd.DataFrame({"lot": "", "area": [100, None], "zone": ["south", None], "porch": 0})
    assert_allclose(model.predict(new), [200, 2 * X["area"].mean()], atol=1)
    with pytest.raises(ValueError, match=r'"area" holds infinity at index \[1\]'):
        model.predict(new.fillna({"area": np.inf}))
    with pytest.raises(ValueError, match="'area' must hold numbers"):
        model.predict(new.assign(area="large"))
    with pytest.raises(ValueError, match=r"'area' must hold numbers.*<LOD"):
        model.fit(X.assign(area=X["area"].astype(str).mask(X.index == 7, "<LOD")), y)
