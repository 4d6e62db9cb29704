import pytest

SERIES = {"loss": [(1, 2.5), (2, 1.25)]}


@pytest.mark.parametrize(
    "name, text, found",
    [
        ("a.json", "[[1, 2], [3, NaN]]", [[1, 2], [3, "nan"]]),
        ("a.json", '{"a": {"b": [1, 2]}, "c": 3}', {"a.b": [1, 2], "c": 3}),
        ("a.json", '[{"step": 1, "loss": 2.5}, {"step": 2, "loss": 1.25}]', SERIES),
        ("a.json", '{"loss": {"2": 1.25, "1": 2.5}}', SERIES),
        ("a.json", '{"step": [1, 2], "loss": [2.5, 1.25], "final": 5, "m": {"n": 6}}', SERIES | {"final": 5, "m.n": 6}),
        ("a.json", '{"runs": [[{"loss": 2}]]}', {"runs.0.loss": [2]}),
        ("a.jsonl", '{"step": 1, "loss": 2.5}\n{"step": 1, "note": "saved"}\n\n{"step": 2, "loss": 1.25}\n', SERIES),
        ("a.jsonl", '{"step": 1, "v": [7, 8]}\n', {"v.0": [(1, 7)], "v.1": [(1, 8)]}),
        ("megatron.json", '{"loss": {"start_step": 1, "end_step": 2, "values": {"1": 2.5, "2": 1.25}}}', SERIES),
        (
            "megatron.json",
            '{"t": {"start_step": 0, "step_interval": 5, "values": ["nan", 2]}}',
            {"t": [(0, "nan"), (5, 2)]},
        ),
        (
            "trainer_state.json",
            '{"epoch": 1, "log_history": [{"step": 1, "loss": 2.5}, {"step": 2, "loss": 1.25}]}',
            SERIES,
        ),
    ],
)
def test_layouts(files, name, text, found):
    assert files.text(name, text) == found


def test_null_is_reported_and_text_is_noted(files):
    bundle = files.load(files.write("a.json", '{"loss": 2.5, "grad_norm": null, "gpu": "h100"}'))
    assert files.plain(bundle) == {"loss": 2.5}
    assert list(bundle.remainder.left_out) == ["grad_norm"]
    assert files.notes == ["a.json: left out entries that hold no numbers: gpu"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("[1, 2", "cut short"),
        ("[[1, 2], [3]]", "ragged"),
        ("[1, null]", "where a number should be"),
        ('{"a": 1, "a": 2}', "`a` is repeated"),
        ('{"step": [1, 2], "loss": [1]}', "not every list has 2 items"),
        ('[{"loss": 1}, {"loss": "N/A"}]', "record 2"),
        ("null", "no arrays or numbers"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_errors(files, text, message):
    assert message in files.refusal(files.write("a.json", text))


@pytest.mark.parametrize(
    "record", ['{"a": 1, "a": 2}', '{"a": 1, "a" : 2}', '{"t": "1:2", "a": 1, "a": 2}', '{"b": {"a": 1, "a": 2}}']
)
def test_a_repeated_key_in_a_later_line(files, record):
    assert "`a` is repeated" in files.refusal(files.write("a.jsonl", f'{{"a": 1}}\n{record}\n'))


def test_many_records_keep_their_order_and_printed_digits(files):
    lines = [f'{{"step": {i}, "v": {"NaN" if i == 2000 else f"{i}.50"}}}' for i in range(3000)]
    for text in (lines[:1500], lines):
        series = files.load(files.write("a.jsonl", "\n".join(text)))["v"]
        assert series.steps.tolist() == list(range(len(text)))
        assert (series.values.whole()[1400], series.values.traits.half_units.whole()[1400]) == (1400.5, 0.005)


def test_what_stands_beside_log_history_is_unchecked(files):
    text = '{"best": 2, "log_history": [{"step": 1, "loss": 2.5}]}'
    files.expect(text, 9, "unchecked", "best", name="a.json")
    files.expect(text, 9, "passed", name="a.json", keys=["loss"])
