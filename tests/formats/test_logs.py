import gzip
import math

import pytest

from verifier.formats import logs, stream
from verifier.model.errors import VerifierError
from verifier.model.sources import Query

LOSS = {"metric": "loss"}


@pytest.mark.parametrize(
    "printed, value",
    [
        ("2.5", 2.5),
        ("-.5e+1", -5),
        ("2.5D-01", 0.25),
        ("1,727", 1727),
        ("148ms", 148),
        ("\x1b[31m2.5\x1b[0m", 2.5),
        ("9007199254740993", 9007199254740993),
        ("tensor(2.5, device='cuda:0')", 2.5),
        ("tensor([2.5])", 2.5),
        ("tensor([[2.5]], device='cuda:0')", 2.5),
        ("np.float32(2.5)", 2.5),
        ("[2.5]", 2.5),
        ("-inf", -math.inf),
        *((text, "nan") for text in ("-nan", "nanms", "nandB", "tensor([nan])", "[nan]", "(nan)", "-nan(0x8000)")),
    ],
)
def test_metric_reads_a_value_as_printed(files, printed, value):
    assert files.log(f"step 1 loss {printed}\n", **LOSS) == [(1, value)]


@pytest.mark.parametrize(
    "printed",
    ["N/A", "<NA>", "*****", "0,693", "6.05e-", "1.#INF", "2.5×10^-3", "1'234.5", "tensor([1.5, 2.5])", "[nan, 1]", ""],
)
def test_metric_quotes_a_line_that_holds_no_one_number(files, printed):
    with pytest.raises(VerifierError, match=r"a\.log: line 2: `step 2 loss"):
        files.log(f"step 1 loss 2.5\nstep 2 loss {printed}\nstep 3 loss 2.1\n", **LOSS)


@pytest.mark.parametrize(
    "text, keys, found",
    [
        ("val_loss 1 train/loss 2 loss 3 loss information\n", LOSS, [3]),
        ("loss [0]: 7\nloss 3\n", LOSS, [3]),
        ("step 1 val loss 9 | loss 2\n", LOSS, [(1, 2)]),
        ("step 1 loss 2.5\nStep 2 loss nan\n", LOSS, [(1, 2.5), (2, "nan")]),
        ("step 1 Loss 9.5\nstep 2 Loss nan\nfinal loss 1.0\n", LOSS, [(1, 9.5), (2, "nan")]),
        ("step 1 Loss 9.5 | loss 2\n", LOSS, [(1, 2)]),
        ("avg step 12 ms | iter 1 | loss 2.5\n", LOSS, [(1, 2.5)]),
        ("step 1 loss 2\rstep 2 loss 3\r\n", LOSS, [(1, 2), (2, 3)]),
        ("step 1 loss 2\n", LOSS | {"step": "none"}, [2]),
        ("epoch 3 step 1 loss 2\n", LOSS | {"step": "epoch"}, [(3, 2)]),
        ("a loss 1\nb loss 2\n", LOSS | {"lines": "^b"}, [2]),
        ("loss 1\nloss 2\nloss 6.05e-", LOSS | {"count": 2}, [1, 2]),
        ("v 1.5 loss 3\nv  1 loss 2\n", LOSS | {"from": "v 1"}, [2]),
        ("1/100 loss 3\n1/10 loss 2\n", LOSS | {"from": "1/10"}, [2]),
        ("rate 2pkts\nrate nanpkts\n", {"metric": "rate"}, [2, "nan"]),
        ("rate 2img/s\nrate infimg/s\n", {"metric": "rate"}, [2, math.inf]),
        ("took 1 second\ntook 2 seconds\n", {"metric": "took"}, [1, 2]),
        ("it 7 l=2.5\n", {"pattern": r"it (?P<step>\d+) l=(?P<value>\S+)"}, [(7, 2.5)]),
        ("7,250.5\n", {"pattern": r"(?P<step>\d+),(\S+)"}, [(7, 250.5)]),
        ("l=nan\nl=2.5000\nl=nan\n", {"pattern": r"l=(\d+\.\d{4})"}, ["nan", 2.5, "nan"]),
        ("l=2.500\nl=nan\n", {"pattern": r"l=(\d\.\d\d\d)"}, [2.5, "nan"]),
        ("2fps\nnanfps\n", {"pattern": r"([0-9.]+)fps"}, [2, "nan"]),
        ("# n t\nn t\n8 2.5\n16 -nan(0x8000)\n", {"field": 1, "step": 0}, [(8, 2.5), (16, "nan")]),
        ("1 2.5\n2 1.234+105\n", {"field": 1}, [2.5, 1.234e105]),
        ("1.0D+01 2.5\n", {"field": -1, "step": 0}, [(10, 2.5)]),
        ("1 2024-01-05\n2 12:30:45.5\n3 05.01.2024\n4 2.5\nrange 0.5-1.0 is used\n", {"field": 1}, [2.5]),
        (" 1.0000-2.0000\n", {"chars": [7, 14]}, [-2]),
    ],
)
def test_finders(files, text, keys, found):
    assert files.log(text, **keys) == found


@pytest.mark.parametrize(
    "text, keys, message",
    [
        ("lr 1 losses 2\n", LOSS, "Did you mean `losses`"),
        ("train loss 1\nval loss 2\n", LOSS, "`train loss`, `val loss`"),
        ("loss 1\n", LOSS | {"count": 2}, "only 1 value"),
        ("loss 1\n", LOSS | {"from": "epoch 2"}, "no line holds `epoch 2`"),
        ("loss 1\n", LOSS | {"step": "epoch"}, "no matching line has the step"),
        ("loss 900ms\nloss 2s\n", LOSS, "line 2.*units are mixed"),
        ("loss 900 milliseconds\nloss 2.5 seconds\n", LOSS, "line 2.*units are mixed"),
        ("loss 9007199254740993\nloss 1.5\n", LOSS, "would lose its last digits"),
        ("l=1.5e-05\n", {"pattern": r"l=([0-9.]+)"}, "only part of the number"),
        ("l=1'234.5\n", {"pattern": r"l=([0-9.]+)"}, "only part of the number"),
        ("it 12 l=2.5\n", {"pattern": r"(?P<step>\d) l=(\S+)"}, "`step` gives `2`"),
        ("1 2.5 3.0\n2 2.4-3.0\n", {"field": 1}, "line 2.*run together"),
        ("1 2.5 3.0 4.0\n2 2.4-3.0 4.0\n", {"field": 2}, "line 2.*run together"),
        ("1 2.5\n2 *****\n", {"field": 1}, "line 2.*overflowed"),
        ("a 12.55\n", {"chars": [2, 6]}, "only part of the number"),
        ("a 1.5\nb c\n", {"chars": [2, 5]}, "line 2.*not a number"),
        (b"\x93NUMPY\x01\x00", LOSS, "not a log"),
        (gzip.compress(b"loss 1\n" * 99, mtime=0)[:-9], LOSS, "cut short"),
    ],
)
def test_errors(files, text, keys, message):
    with pytest.raises(VerifierError, match=rf"a\.log: .*{message}"):
        files.log(text, **keys)


def test_matches_without_a_step_are_counted(files):
    assert files.log("loss 9\nstep 1 loss 2\n", **LOSS) == [(1, 2)]
    assert files.notes == ["a.log: set aside 1 match without a step"]


@pytest.mark.parametrize("encode", [lambda t: gzip.compress(t.encode()), lambda t: t.encode("utf-16")])
def test_encodings(files, encode):
    assert files.log(encode("step 1 loss 2.5\r\n"), **LOSS) == [(1, 2.5)]


@pytest.mark.parametrize(
    "keys",
    [
        LOSS,
        {"metric": "LOSS", "from": "step 4"},
        {"pattern": r"loss (\d\.\d\d)", "step": "step"},
        {"field": 3, "step": 1},
    ],
)
@pytest.mark.parametrize("size", [1, 7, 64])
def test_chunk_size_never_changes_the_result(files, monkeypatch, keys, size):
    text = "".join(f"\x1b[1mstep {i} loss {'nan' if i == 9 else f'{i / 4:.2f}'}\r\ninfo µ\n" for i in range(20))
    whole = files.log(text, **keys)
    monkeypatch.setattr(stream, "CHUNK", size)
    assert (9, "nan") in whole and files.log(text, **keys) == whole


def test_a_log_is_parsed_once_for_several_queries(files, monkeypatch):
    path, passes, chunks = files.write("a.log", "step 1 loss 2.5 lr 0.5\n"), [], stream.chunks
    monkeypatch.setattr(stream, "chunks", lambda path: passes.append(path) or chunks(path))
    queries = [Query("metric", "loss"), Query("metric", "lr"), Query("field", 1)]
    assert [files.plain(logs.read(path, query, None, [], queries)) for query in queries] == [
        [(1, 2.5)],
        [(1, 0.5)],
        [1],
    ]
    assert len(passes) == 1
    path.write_text("step 1 loss 3\n")
    assert files.plain(logs.read(path, queries[0], None, [])) == [(1, 3)]
