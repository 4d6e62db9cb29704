"""Textures, surfaces and CUDA arrays. Sampling is held to the programming guide's formulas, written with NumPy."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
import pytest

LINES = Path(__file__).with_name("textures.cu").read_text().splitlines()
Call = IntEnum("Call", "LINE PLANE VOLUME LAYERED_LINE LAYERED_PLANE CUBE LAYERED_CUBE GATHER LEVEL GRADIENT", start=0)
ADDRESSING = ("wrap", "edge", "symmetric", "constant")  # np.pad's names, in the order of cudaTextureAddressMode
LAYERED, CUBEMAP, GATHERED = 1, 4, 8
BORDER, POINTS, MARGIN = 0.25, 200, 32


@pytest.fixture(scope="session")
def textures(build):
    return str(build("textures.cu", "-lcuda"))


@dataclass
class Sampler:
    addressing: str = "edge"
    interpolates: bool = False
    is_normalised: bool = False
    gives_unit_values: bool = False

    def expected(self, texels, point):
        """`texels` has the axes z, y, x and channel, or only the last few."""
        sizes = np.array(texels.shape[:-1])
        at = point[: len(sizes)][::-1] * (sizes if self.is_normalised else 1)
        mode = self.addressing if self.is_normalised or self.addressing == "constant" else "edge"
        border = {"constant_values": BORDER} if mode == "constant" else {}
        values = np.pad(texels.astype(float), [(MARGIN, MARGIN)] * len(sizes) + [(0, 0)], mode, **border)
        for x in at + MARGIN:
            index, fraction = divmod(np.round((x - 0.5) * 256) / 256, 1) if self.interpolates else (x // 1, 0)
            values = (1 - fraction) * values[int(index)] + fraction * values[int(index) + 1]
        return values


@pytest.fixture
def sampled(simulate, textures, tmp_path, monkeypatch):
    def sampled(call, texels, extent, points, sampler, flags=0):
        format_ = (8 * texels.itemsize, texels.shape[-1], "iuf".index(texels.dtype.kind))
        sampling = (sampler.interpolates, sampler.gives_unit_values, sampler.is_normalised)
        request = (call, *extent, flags, *format_, *sampling, ADDRESSING.index(sampler.addressing), len(points))
        file = tmp_path / "samples"
        file.write_bytes(np.int32(request).tobytes() + texels.tobytes() + np.float32(points).tobytes())
        monkeypatch.setenv("SAMPLES", str(file))
        ran = simulate(textures, "samples")
        assert (ran.code, ran.output, ran.findings, ran.failing) == (0, "", [], [])
        return np.fromfile(file, np.float32, 4 * len(points)).reshape(-1, 4)

    return sampled


def points_around(size):
    """On a grid that is finer than the weights', and has no tie between two of those."""
    return (2 * np.random.default_rng(1).integers(-1024 * size, 2048 * size, (POINTS, 4)) + 1) / 2048


def random_texels(*shape):
    return np.random.default_rng(0).random((*shape, 4), np.float32)


@pytest.mark.parametrize("addressing", ADDRESSING)
@pytest.mark.parametrize("interpolates, is_normalised", [(False, True), (True, True), (True, False)])
def test_addressing_and_filtering(sampled, addressing, interpolates, is_normalised):
    sampler, texels = Sampler(addressing, interpolates, is_normalised), random_texels(3, 5)
    points = points_around(1 if is_normalised else 5)
    expected = [sampler.expected(texels, point) for point in points]
    np.testing.assert_allclose(sampled(Call.PLANE, texels, (5, 3, 0), points, sampler), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "call, shape", [(Call.LINE, (5,)), (Call.VOLUME, (2, 3, 5)), (Call.LEVEL, (3, 5)), (Call.GRADIENT, (3, 5))]
)
def test_each_rank(sampled, call, shape):
    sampler, texels, points = Sampler(interpolates=True), random_texels(*shape), points_around(3)[:40]
    got = sampled(call, texels, (*shape[::-1], 0, 0)[:3], points, sampler)
    np.testing.assert_allclose(got, [sampler.expected(texels, point) for point in points], rtol=1e-6)


@pytest.mark.parametrize("call, shape", [(Call.LAYERED_LINE, (5,)), (Call.LAYERED_PLANE, (3, 5))])
def test_layers_are_clamped_and_never_blended(sampled, call, shape):
    sampler, texels, points = Sampler(interpolates=True), random_texels(2, *shape), points_around(3)
    expected = [sampler.expected(texels[np.clip(int(point[3]), 0, 1)], point) for point in points]
    got = sampled(call, texels, (*(*shape[::-1], 0)[:2], 2), points, sampler, LAYERED)
    np.testing.assert_allclose(got, expected, rtol=1e-6)


@pytest.mark.parametrize("call, cubes", [(Call.CUBE, 1), (Call.LAYERED_CUBE, 2)])
def test_each_face_of_a_cube(sampled, call, cubes):
    texels, s, t = random_texels(cubes, 6, 4, 4), 0.75, -0.25  # the texel in column 3 of row 1
    directions = [(1, -t, -s), (-1, -t, s), (s, 1, t), (s, -1, -t), (s, -t, 1), (-s, -t, -1)]
    points = [(*2 * np.array(direction), cubes - 1) for direction in directions]
    got = sampled(call, texels, (4, 4, 6 * cubes), points, Sampler(is_normalised=True), CUBEMAP | LAYERED * (cubes > 1))
    np.testing.assert_array_equal(got, texels[-1, :, 1, 3])


def test_gathering_goes_round_from_the_next_row(sampled):
    texels = random_texels(3, 5)
    got = sampled(Call.GATHER, texels, (5, 3, 0), [(3, 1, 0, 0)], Sampler(), GATHERED)
    np.testing.assert_array_equal(got[0], texels[[1, 1, 0, 0], [2, 3, 3, 2], 1])


@pytest.mark.parametrize(
    "dtype, values, expected",
    [
        (np.uint8, (51, 255), (0.2, 1)),
        (np.int8, (-128, 127), (-1, 1)),
        (np.int16, (-32767, 4681), (-1, 1 / 7)),
        (np.float16, (0.5, -3), (0.5, -3)),
    ],
)
def test_narrow_channels_are_read_as_floats(sampled, dtype, values, expected):
    got = sampled(Call.LINE, np.array([values], dtype), (1, 0, 0), [(0, 0, 0, 0)], Sampler(gives_unit_values=True))
    np.testing.assert_allclose(got[0, :2], expected, rtol=1e-7)


def test_signed_channels_keep_their_sign_as_integers(sampled):
    got = sampled(Call.LINE, np.int8([[-5, 7]]), (1, 0, 0), [(0, 0, 0, 0)], Sampler())
    assert got.view(np.int32)[0, :2].tolist() == [-5, 7]


FAULTS = {
    "past_a_surface": ("out_of_bounds", "shift_left"),
    "surface_shifted_in_place": ("race", "shift_left"),
    "texture_larger_than_its_memory": ("out_of_bounds", "fetch"),
    "stale_texture": ("race", "write_then_fetch"),
    "half_filled_array": ("uninitialised", "look_up"),
    "freed_array": ("use_after_free", "look_up"),
    "destroyed_texture": ("use_after_free", "look_up"),
    "array_refilled_on_another_stream": ("stream", "array_refilled_on_another_stream"),
}
SOUND = (
    *("linear_memory_reads_zero_outside", "lanes_use_their_own_objects", "pitched_memory", "copies_between_arrays"),
    *("through_the_driver", "errors", "surface_boundaries", "layered_surface_in_place"),
)


@pytest.mark.parametrize("name", [*FAULTS, *SOUND])
def test_correct_code_gets_no_finding(simulate, textures, name):
    ran = simulate(textures, name)
    assert (ran.code, ran.output, ran.findings, ran.failing) == (0, "", [], [])


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_once_by_its_line(simulate, textures, name):
    (kind, mark), ran = FAULTS[name], simulate(textures, name, "bug")
    (number,) = (number for number, line in enumerate(LINES, 1) if line.endswith(f"// {mark}"))
    assert (ran.code, ran.kinds) == (0, [kind]), ran
    assert f"textures.cu:{number}" in ran.findings[0].text


@pytest.mark.parametrize(
    "name, words",
    [
        ("no_object", "as a texture object, which it is not"),
        ("surface_as_texture", "as a texture object, which it is not"),
        ("linear_memory_sampled", "only `tex1Dfetch` can read"),
        ("too_few_coordinates", "more dimensions than it gives coordinates"),
    ],
)
def test_an_object_of_the_wrong_kind_is_an_error(simulate, textures, name, words):
    (problem,) = simulate(textures, name).failing
    assert words in problem
