import gzip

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


CELLS = {
    "a Fortran exponent without its letter": (" 7.0000+150 1.0\n 2.0 1.0000-120\n", [[7e150, 1], [2, 1e-120]]),
    "tensors": ('i,v\n1,tensor(nan)\n2,"tensor(2.5, grad_fn=<Add>)"\n', {"i": [1, 2], "v": ["nan", 2.5]}),
    "complex numbers": ("z\n(1+7j)\n9j\n2\n", {"z": [1 + 7j, 9j, 2]}),
    "a unit after a decimal comma": ("n;t\n1;2,5 ms\n", {"n": [1], "t": [2.5]}),
    "other letters are text": ("n,what\n1,3 layers\n", {"n": [1]}),
    "sizes of models are text": ("model,loss\n125M,3\n7B,2\n", {"loss": [3, 2]}),
    "shapes are text": ('shape,t\n"[64, 128]",3\n', {"t": [3]}),
    "sizes as names": ("name,4KB,8KB\nfoo,1.5 ms,2.5 ms\n", {"4KB": [1.5], "8KB": [2.5]}),
    "nans as a name": ("nans,infs\n0,1\n", {"nans": [0], "infs": [1]}),
    "numbered labels": ("run,v\nfirst,1\n#2,nan\n", {"v": [1, "nan"]}),
    "a row that was commented out": ("i,v\n1,1\n#2,nan\n", {"i": [1], "v": [1]}),
    "a column with no name": ("a,,b\n1,2,3\n", {"a": [1], "column 1": [2], "b": [3]}),
    "commas in the text of a tsv": ("step\tloss\tnote\n1\t2.5\t7 C, 8 m, no 4\n2\t1.25\t7 C, 8 m, no 4\n", SERIES),
    "dashes and blanks as units": ("step,loss,note\n-,-,\n1,2.5,a\n2,1.25,b\n", SERIES),
    "units under a rule": ("time energy\n---- ------\n- eV\n1 2.5\n2 1.25\n", COLUMNS),
    "settings above the table": ("Model,small\nSeed,42\n\nstep,loss,on\n1,2.5,a\n2,1.25,b\n", SERIES),
}


@pytest.mark.parametrize("text, found", CELLS.values(), ids=CELLS)
def test_cells_and_names(files, text, found):
    assert files.text("a.csv", text) == found


@pytest.mark.parametrize("cell", ["[0.9, 0.7]", "tensor([1., nan])", "1.5 ± 0.1"])
def test_several_numbers_in_a_cell_are_no_text(files, cell):
    files.expect(f'i,v\n1,"{cell}"\n', 9, "error", "holds several numbers")
    files.expect(f'i,v\n1,"{cell}"\n', 9, "passed", keys=["!v"])


@pytest.mark.parametrize("cell", ["1 200,5", "1'200.5", "(0.75)", "0.75-", "[2.5]", "[nan]", "<0.001"])
def test_a_number_in_another_dress_is_no_text(files, cell):
    files.expect(f"i\tv\n1\t{cell}\n", 9, "error", f"line 2: `{cell}` is not a number")


MORE_HEADERS = {
    "wider": "step,loss\n1,nan\nstep,acc,loss\n2,0.5,3\n3,0.5,2\n",
    "as wide": "step,loss\n1,nan\nloss,step\n3,2\n2,3\n",
    "narrower, after a title": "step,acc,loss\n1,0.5,nan\n\nRestarted\nStep,Loss\n2,3\n3,2\n",
    "between spaces": "step loss\n1 nan\n2 3\nstep acc loss\n3 0.5 2\n",
}


@pytest.mark.parametrize("text", MORE_HEADERS.values(), ids=MORE_HEADERS)
def test_a_second_header_keeps_the_rows_above_it(files, text):
    assert files.text("a.csv", text)["loss"] == [(1, "nan"), (2, 3), (3, 2)]


def test_a_second_header_with_another_unit(files):
    assert "changes this column's unit" in files.refusal(files.write("a.csv", "a,t\n-,ms\n1,2\na,t\n-,us\n2,3\n"))


def test_a_row_of_words_is_no_second_header(files):
    assert "line 3: `failed`" in files.refusal(files.write("a.csv", "a,b\n1,2\nfailed,timeout\n3,4\n"))


def test_numbers_above_the_header_are_no_title(files):
    text = "nan 7 8\nx y\n1 2\n3 4\n"
    assert "`header: 2`" in files.refusal(files.write("a.txt", text))
    assert files.text("a.txt", text, header=2) == {"x": [1, 3], "y": [2, 4]}


@pytest.mark.parametrize(
    "text, keys, found",
    [
        pytest.param("10,20\n1,2\n", {"header": 1}, {"10": [1], "20": [2]}, id="numbers as names"),
        pytest.param("Results,final\na,b\n1,2\n", {"header": 2}, {"a": [1], "b": [2]}, id="a title as wide"),
        pytest.param("% a b\n1 2\n", {"header": 1}, {"a": [1], "b": [2]}, id="in a comment"),
        pytest.param("x\n-\n1\n", {"header": 1}, {"x": [1]}, id="a lone dash as the unit"),
        pytest.param("a,128,256\nb,1.5,2.5\n", {"header": "none"}, [[128, 256], [1.5, 2.5]], id="no header"),
        pytest.param("loss\n0,5\n0,25\n", {"separator": ";"}, {"loss": [0.5, 0.25]}, id="decimal commas"),
        pytest.param("a:b\n1:2\n", {"separator": ":"}, {"a": [1], "b": [2]}, id="colons"),
        pytest.param("a b\tc\n1\t2\n", {"separator": "tab"}, {"a b": [1], "c": [2]}, id="tabs"),
        pytest.param("1,5  2,5\n", {"separator": "space"}, [1.5, 2.5], id="spaces"),
    ],
)
def test_header_and_separator_settle_it(files, text, keys, found):
    assert files.text("a.csv", text, **keys) == found


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"header": 9}, "past the end"),
        ({"header": "top"}, "not `top`"),
        ({"separator": "::"}, "one character"),
        ({"labels": "nmae"}, "`name`"),
    ],
)
def test_keys_that_do_not_fit(files, keys, message):
    assert message in files.refusal(files.write("a.csv", "name,v\na,1\n"), **keys)


def test_a_gzip_bomb_is_refused(files, monkeypatch):
    monkeypatch.setattr("verifier.system.files.ALWAYS_EXPANDED", 1000)
    for name in ("a.csv.gz", "a.json.gz"):
        assert "unpack it" in files.refusal(files.write(name, gzip.compress(b"1\n" * 3_000_000)))


def test_a_huge_line_is_refused(files, monkeypatch):
    monkeypatch.setattr("verifier.system.files.LONGEST_LINE", 1000)
    assert "longer than 1,000" in files.refusal(files.write("a.csv", "1," * 3_000_000))


def test_xvg(files):
    text = '# t x\n@ title "size"\n@ view 0.1, 0.1\n0 1.4\n10 1.5\n&\n'
    assert files.text("a.xvg", text) == [[0, 1.4], [10, 1.5]]
    assert files.text("a.xvg", text, step=0) == {"1": [(0, 1.4), (10, 1.5)]}
    assert "line 6: `&`" in files.refusal(files.write("a.xvg", text + "0 1\n"))
