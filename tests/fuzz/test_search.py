import pytest
from hypothesis import given
from hypothesis import strategies as st

from verifier.fuzz.examples import draw
from verifier.fuzz.shrinking import shrink
from verifier.model.space import params_at

SPACE = {"rows": range(1, 65), "cols": range(1, 5001), "dt": ["float32", "float16", "bfloat16"]}


def drawn(space, count=30, seed=0, when=lambda **_: True):
    return [params_at(space, point) for point in draw(space, count, seed, lambda p: when(**params_at(space, p)))]


def shrunk(space, fails, when=lambda **_: True):
    def outcome(point):
        params = params_at(space, point)
        return fails(**params) if when(**params) else None

    start = next(point for point in draw(space, 200, 0, lambda p: bool(outcome(p))))
    return params_at(space, shrink(start, space, outcome))


def test_the_corners_come_first():
    assert drawn(SPACE)[:2] == [{"rows": 1, "cols": 1, "dt": "float32"}, {"rows": 64, "cols": 5000, "dt": "bfloat16"}]


def test_a_seed_decides_the_examples():
    assert drawn(SPACE, seed=1) == drawn(SPACE, seed=1) != drawn(SPACE, seed=2)


@pytest.mark.parametrize("seed", range(10))
def test_each_side_of_an_edge_is_tried(seed):
    assert {example["cols"] % 16 for example in drawn(SPACE, seed=seed) if example["cols"] > 8} >= {15, 0, 1}


def test_a_small_space_is_tried_whole():
    assert len(drawn({"n": range(3, 8), "flag": [True, False]})) == 10


def test_the_one_point_that_when_allows_is_found():
    assert drawn({"m": range(100), "n": range(100)}, when=lambda m, n: (m, n) == (77, 59)) == [{"m": 77, "n": 59}]


@given(st.integers(-50, 5000), st.integers(0, 2**40), st.integers(1, 200), st.integers(0, 99))
def test_examples_are_distinct_and_inside_the_space(low, width, step, seed):
    axis = range(low, low + width + 1, step)
    values = [example["n"] for example in drawn({"n": axis}, seed=seed)]
    assert len(set(values)) == len(values) == min(30, len(axis)) and all(value in axis for value in values)


@given(st.integers(1, 5000))
def test_a_threshold_is_found_exactly(first):
    assert shrunk(SPACE, lambda cols, **_: cols >= first) == {"rows": 1, "cols": first, "dt": "float32"}


@pytest.mark.parametrize(
    "fails, smallest",
    [
        pytest.param(lambda cols, **_: cols % 512 == 0, (1, 512, "float32"), id="a full tile"),
        pytest.param(lambda cols, **_: cols > 96 and cols % 96, (1, 97, "float32"), id="a ragged tail"),
        pytest.param(lambda rows, dt, **_: rows > 32 and dt != "float32", (33, 1, "float16"), id="an earlier item"),
        pytest.param(lambda rows, cols, **_: rows == cols > 4, (5, 5, "float32"), id="two equal sizes"),
    ],
)
def test_shrinking(fails, smallest):
    assert tuple(shrunk(SPACE, lambda **params: bool(fails(**params))).values()) == smallest


def test_shrinking_keeps_to_when():
    assert shrunk({"n": range(1, 5001)}, lambda n: n > 300, when=lambda n: n % 10 == 0) == {"n": 310}


@pytest.mark.parametrize("seed", range(5))
def test_sixty_examples_reach_each_side_of_every_block(seed):
    tried = {example["cols"] for example in drawn(SPACE, 60, seed)}
    assert tried >= {2**exponent + offset for exponent in range(4, 13) for offset in (-1, 0, 1)}


@pytest.mark.parametrize("seed", range(5))
def test_two_sizes_are_sometimes_equal(seed):
    assert any(example["rows"] == example["cols"] > 1 for example in drawn(SPACE, seed=seed))


def test_a_when_that_no_favoured_size_meets_gets_all_its_examples():
    assert len(drawn(SPACE, when=lambda cols, **_: cols % 100 == 50)) == 30


def test_a_failure_at_multiples_shrinks_to_the_first():
    assert shrunk(SPACE, lambda cols, **_: cols % 100 == 0)["cols"] == 100


@pytest.mark.parametrize("seed", range(5))
def test_a_full_tile_that_is_no_power_of_two_is_tried(seed):
    assert any(example["cols"] % 96 == 0 for example in drawn(SPACE, seed=seed))
