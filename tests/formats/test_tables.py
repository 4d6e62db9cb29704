import pytest

SERIES = {"loss": [(1, 2.5), (2, 1.25)]}
COLUMNS = {"time": [1, 2], "energy": [2.5, 1.25]}


@pytest.mark.parametrize(
    "text, found",
    [
        ("step,loss\n1,2.5\n2,1.25\n", SERIES),
        ('\ufeff"Step", "loss"\r\n1, 2.5\r\n\r\n2, 1.25\r\n,\r\n', SERIES),
        ("step\tloss\r\n1\t2.5\r\n2\t1.25\r\n".encode("utf-16"), SERIES),
        ("Run 7, second try\n\nstep,loss\n1,2.5\n2,1.25", SERIES),
        ("step;loss\n1;2,5\n2;1,25\n", SERIES),
        ("# step loss\n  1  2.5D+00\n  2  1.25D+00\n", SERIES),
        ("| step | loss |\n|---|---|\n| 1 | 2.5 |\n| 2 | 1.25 |\n", SERIES),
        ("step,loss\n1,2.5 # warm\nstep,loss\n2,1.25\n", SERIES),
        ("step,loss\n-,nats\n1,2.5\n2,1.25\n", SERIES),
        ("step,loss\n-,-\n1,2.5\n2,1.25\n", SERIES),
        ("time,energy\ns,J\n1,2.5\n2,1.25\n", COLUMNS),
        ("# time energy\n# [s] [J]\n1 2.5\n2 1.25\n", COLUMNS),
        ("time energy\n---- ------\n1 2.5\n2 1.25\n", COLUMNS),
        ("time energy\n# second try\n1 2.5\n2 1.25\n", COLUMNS),
        ("Run 5\nloss\n2.5\n1.25\n", {"loss": [2.5, 1.25]}),
        ("step,1,2\n1,1.5,2.5\n", {"1": [(1, 1.5)], "2": [(1, 2.5)]}),
        ("size,128,256\nfoo,1.5,2.5\nbar,3.5,4.5\n", {"128": [1.5, 3.5], "256": [2.5, 4.5]}),
        (",0,1\n0,0,1\n1,3.5,4.5\n", {"0": [0, 3.5], "1": [1, 4.5]}),
        ("ok,acc,norm\nTrue,95%,-nan(ind)\nFalse,10.5%,1\n", {"ok": [1, 0], "acc": [95, 10.5], "norm": ["nan", 1]}),
        ("1\n2\n3\n", [1, 2, 3]),
        ("% matlab comment\n1 2 3\n4 5 6 # last\n", [[1, 2, 3], [4, 5, 6]]),
        ("# my data\n1 2 3\n4 5 6\n", [[1, 2, 3], [4, 5, 6]]),
        ("foo,1,2\nbar,3,4\n", [[1, 2], [3, 4]]),
    ],
)
def test_tables_as_people_save_them(files, text, found):
    assert files.text("a.csv", text) == found


@pytest.mark.parametrize(
    "text, message",
    [
        ("loss\nN/A\n2.4\n", "line 2: `N/A`"),
        ("name,loss\nfoo,N/A\nbar,2.4\n", "line 2: `N/A`"),
        ("name,loss\nfoo,diverged\nbar,2.4\n", "line 1 and line 2"),
        ("step,loss\n1,diverged\n2,2.4\n3,2.3\n", "line 2: `diverged`"),
        *((f"{cell}\n2.4\n2.3\n", f"line 1: `{cell}`") for cell in ("*****", "1.#INF", "#DIV/0!")),
        *((f"a,b\n1,2\n{cell},3\n", f"line 3: `{cell}`") for cell in ("#NAME?", "#NULL!")),
        ("1,2,*****\n3,4,*****\n", "line 1: `*****`"),
        ("a,b\n1,*****\n3,*****\n", "line 2: `*****`"),
        ("acc\n95%\n0.96\n", "percentage"),
        ("1,2,3\n4,5,6\n7,8", "line 3 has 2 cells"),
        ("loss\n0,5\n0,25\n", "commas mark decimals"),
        ("a\tb\n1,234\t2,345\n", "decimals or thousands"),
        ("a,a\n1,2\n", "two columns are called `a`"),
        ("step,loss\n1,2\n,3\n", "line 3 has `loss` but no step"),
        ("a,b\n", "no rows of numbers"),
        ("n\n9007199254740993\n1.5\n", "would lose its last digits"),
    ],
)
def test_doubtful_tables(files, text, message):
    assert message in files.refusal(files.write("a.csv", text))


def test_what_is_passed_over_is_noted(files):
    assert files.text("a.csv", "step,loss,host\n1,2.5,a\n2,,b\n", blanks="skip") == {"loss": [(1, 2.5)]}
    assert files.notes == ["a.csv: left out columns that hold no numbers: host", "a.csv: passed over 1 blank in `loss`"]


def test_step_and_shape(files):
    assert files.text("a.csv", "epoch,loss\n3,2.5\n", step="epoch") == {"loss": [(3, 2.5)]}
    assert files.text("a.csv", "step,loss\n3,2.5\n", step="none") == {"step": [3], "loss": [2.5]}
    assert files.text("a.csv", "1\n2\n3\n4\n", shape=(2, 2)) == [[1, 2], [3, 4]]


def test_dtype_rounds_floats_but_never_makes_a_number_whole(files):
    assert files.text("a.csv", "2049\n", dtype="float16") == [2048]
    assert files.text("a.csv", "1.0\n2\n", dtype="int32") == [1, 2]
    assert "holds 1.5" in files.refusal(files.write("a.csv", "1.5\n2\n"), dtype="int32")
    assert "holds 2" in files.refusal(files.write("a.csv", "1\n2\n"), dtype="bool")


def test_large_whole_numbers_that_float64_keeps_or_no_integer_holds(files):
    assert files.text("a.csv", f"{2**60}\n{10**30}\n1.5\n") == [2.0**60, 1e30, 1.5]
