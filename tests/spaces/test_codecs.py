import warnings

import numpy as np
import pytest
from gymnasium.spaces import (
    Box,
    Dict,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    Sequence,
    Text,
    Tuple,
)
from gymnasium.vector.utils import batch_space, iterate

from rlcore.errors import RlcoreError
from rlcore.layouts import ImageLayout
from rlcore.spaces import (
    ActionCodec,
    ObservationCodec,
    space_from_data,
    space_to_data,
    without_text,
)

INF = np.inf
FLOAT_MAX = np.finfo(np.float32).max
DISCRETE = [
    Discrete(3),
    Discrete(4, start=-2),
    Discrete(3, start=200, dtype=np.uint8),
    MultiDiscrete([2, 3], start=[-1, 5], dtype=np.int8),
    MultiDiscrete([[2, 3], [4, 1]], dtype=np.uint64),
    MultiBinary(3),
    MultiBinary([2, 2]),
    Dict([("z", Discrete(2)), ("a", Tuple([MultiBinary(2), Discrete(3, start=1)]))]),
]
CONTINUOUS = [
    Box(-2, 2, (3,)),
    Box(0.1, 0.7, (), np.float64),
    Box(0.1, 0.7, (2, 2), np.float16),
    Box(np.float32([-INF, 5, -INF, 3]), np.float32([INF, INF, -5, 3])),
    Box(-FLOAT_MAX, FLOAT_MAX, (2,)),
    Box(-3, 4, (2,), np.int32),
    Box(-INF, INF, (2,), np.int64),
    Box(0, 255, (1,), np.uint8),
    Box(0, 1, (2,), bool),
    Dict(throttle=Box(0, 1000, (1,)), wheels=Tuple([Box(-1, 1, (2,))])),
]
MIXED = [
    Dict(kind=Discrete(2), amount=Box(0, 1, (1,))),
    Tuple([Box(-2, 2, (2,)), MultiDiscrete([2, 3], start=[1, 1]), Box(0, 9, (), np.int32)]),
]
IMAGES = [Dict(rgb=Box(0, 255, (9, 11, 3), np.uint8), speed=Box(0, 1, (2,), np.float64))]


@pytest.mark.parametrize("space", DISCRETE + CONTINUOUS + MIXED, ids=str)
def test_every_row_decodes_to_a_member_that_encodes_back(space):
    codec, rng = ActionCodec(space), np.random.default_rng(0)
    for scale in np.geomspace(0.1, 1e4, 30):
        indices = [rng.integers(size) for size in codec.layout.heads]
        row = np.array([*indices, *rng.normal(0, scale, codec.layout.continuous)])
        action = codec.decode(row.astype(np.float32))
        assert space.contains(action)
        again = codec.decode(codec.encode(action))
        np.testing.assert_allclose(codec.encode(again), codec.encode(action), rtol=1e-5, atol=1e-6)
        assert codec.encode(action)[: len(indices)].tolist() == indices
        batched, batch = batch_space(space, 2), codec.decode_batch(np.float32([row, row]))
        np.testing.assert_equal(list(iterate(batched, batch))[1], action)


def test_unit_range_spans_the_bounds_and_stays_near_a_lone_one():
    codec = ActionCodec(Box(np.float32([100, 5, -INF, -INF]), np.float32([300, INF, -5, INF])))
    assert codec.decode(np.float32([-1] * 4)).tolist() == [100, 5, -7, -1]
    assert codec.decode(np.float32([1] * 4)).tolist() == [300, 7, -5, 1]


@pytest.mark.parametrize(
    ("low", "high", "spanned"),
    [
        (-1e6, 1e6, [-1, 1]),
        (-99_999, 99_999, [-1, 1]),
        (0, 1e9, [0, 2]),
        (-100, INF, [-1, 1]),
        (-5e4, 5e4, [-5e4, 5e4]),
        (1e6, 2e6, [1e6, 2e6]),
    ],
)
def test_huge_bounds_mean_none_and_still_clip(low, high, spanned):
    codec = ActionCodec(Box(low, high, ()))
    assert codec.decode_batch(np.float32([[-1], [1]])).tolist() == spanned
    assert codec.decode(np.float32([-1e12])) == low


def test_each_integer_of_a_box_gets_an_equal_share():
    codec = ActionCodec(Box(1, 4, (), np.int64))
    values = [int(codec.decode(np.float32([x]))) for x in np.linspace(-0.99, 0.99, 100)]
    assert np.bincount(values).tolist() == [0, 25, 25, 25, 25]


@pytest.mark.parametrize("space", DISCRETE + CONTINUOUS, ids=str)
def test_a_saved_space_gives_the_same_rows(space):
    with warnings.catch_warnings(action="error"):
        loaded = space_from_data(space_to_data(space))
    assert loaded == space
    row = np.zeros(ActionCodec(space).layout.width, np.float32)
    member = ActionCodec(space).decode(row)
    np.testing.assert_equal(ActionCodec(loaded).decode(row), member)
    np.testing.assert_array_equal(
        ObservationCodec(loaded).encode(member), ObservationCodec(space).encode(member)
    )


def test_nested_observation_is_numbers_then_zero_based_categories():
    space = Dict(a=Discrete(3, start=-1), b=Tuple([Box(0, 9, (2, 1)), MultiBinary(2)]))
    codec = ObservationCodec(space)
    assert (codec.layout.numbers, codec.layout.categories) == (4, (3,))
    assert codec.encode({"a": 1, "b": ([[7], [8]], [0, 1])}).tolist() == [7, 8, 0, 1, 2]


def test_a_narrow_range_far_from_zero_keeps_its_detail():
    codec = ObservationCodec(Box(1e9, 1e9 + 1, (1,), np.float64))
    assert codec.encode([1e9 + 0.75])[0] - codec.encode([1e9 + 0.25])[0] == 0.5


@pytest.mark.parametrize(
    ("space", "value"),
    [
        (Box(-INF, INF, (1,), np.float64), 1.7e9 + 30.25),
        (Box(0, 2**62, (1,), np.int64), 1_700_000_000_123),
        (Box(0, 2**32 - 1, (1,), np.uint32), 2**32 - 2),
    ],
    ids=str,
)
def test_a_wide_dtype_keeps_what_float32_rounds_away(space, value):
    codec = ObservationCodec(Dict(kind=Discrete(3), time=space))
    rounded, kind, remainder = codec.encode({"kind": 2, "time": [value]}).tolist()
    assert (rounded + remainder, kind) == (value, 2)
    assert not ObservationCodec(Box(0, 1000, (1,), np.int64)).layout.precise


@pytest.mark.parametrize("space", DISCRETE + CONTINUOUS + MIXED + IMAGES, ids=str)
def test_a_batch_of_observations_is_encoded_as_each_one_is(space):
    batched = batch_space(space, 3)
    batched.seed(0)
    batch, codec = batched.sample(), ObservationCodec(space)
    rows = [codec.encode(obs) for obs in iterate(batched, batch)]
    np.testing.assert_array_equal(codec.encode_batch(batch), rows)


def test_text_is_left_out_and_the_other_parts_keep_their_places():
    space = Dict(mission=Text(5), seen=Tuple([Text(3), Discrete(4)]))
    kept, names = without_text(space)
    assert names == ["observation['mission']", "observation['seen'][0]"]
    loaded = space_from_data(space_to_data(kept))
    assert ObservationCodec(loaded).encode({"mission": "go", "seen": ("a", 3)}).tolist() == [3]


@pytest.mark.parametrize(
    ("space", "layout"),
    [
        (Box(0, 255, (210, 160, 3), np.uint8), ((3, 210, 160), "uint8", 0, 255)),
        (Box(0, 255, (3, 20, 30), np.int64), ((3, 20, 30), "uint8", 0, 255)),
        (Box(0, 255, (84, 84), np.uint8), ((1, 84, 84), "uint8", 0, 255)),
        (Box(0, 255, (4, 84, 84), np.uint8), ((4, 84, 84), "uint8", 0, 255)),
        (Box(0, 255, (4, 20, 30, 3), np.uint8), ((12, 20, 30), "uint8", 0, 255)),
        (Box(0, 1, (10, 10, 4), bool), ((4, 10, 10), "uint8", 0, 1)),
        (MultiBinary([8, 8, 12]), ((12, 8, 8), "uint8", 0, 1)),
        (Box(-1, 1, (16, 16, 1)), ((1, 16, 16), "float32", -1, 1)),
        (Box(-INF, INF, (3, 64, 64)), ((3, 64, 64), "float32", 0, 1, True)),
        (Box(-9, 9, (30, 16)), ((1, 30, 16), "float32", -9, 9, True)),
        (Box(0, 255, (7, 7, 3), np.uint8), None),
        (Box(0, 3, (10, 10), np.uint8), None),
        (Box(0, 255, (4, 128), np.uint8), None),
        (Box(-INF, INF, (50, 40)), None),
    ],
    ids=str,
)
def test_which_arrays_are_images(space, layout):
    assert ObservationCodec(space).layout.images == ((ImageLayout(*layout),) if layout else ())


def test_images_follow_the_columns_as_one_plane_for_each_channel_of_each_frame():
    space = Dict(a=Box(0, 255, (2, 9, 11, 3), np.uint8), b=Box(0, 1, (1, 9, 9)), c=Box(0, 1, (1,)))
    space.seed(0)
    obs = space.sample()
    row = ObservationCodec(space).encode(obs)
    columns, frames, depth = np.split(row, [4, 4 + obs["a"].size])
    assert columns.view(np.float32) == obs["c"]
    np.testing.assert_array_equal(frames.reshape(6, 9, 11)[4], obs["a"][1, :, :, 1])
    np.testing.assert_array_equal(depth.view(np.float32), obs["b"].ravel())


@pytest.mark.parametrize(
    ("space", "obs", "message"),
    [
        (Box(0, 1, (3,)), 0.5, r"shape \(\), but its space has \(3,\)"),
        (Box(0, 1, (2, 3)), np.zeros((3, 2)), "shape"),
        (Box(0, 1, (2,)), (np.zeros(2), {}), "should be a member"),
        (Box(0, 1, (1,)), None, "should be a member"),
        (Dict(x=Box(0, 1, (2,))), {"x": [0, np.nan]}, r"observation\['x'\] holds NaN"),
        (Box(0, 1, (1, 8, 8)), np.full((1, 8, 8), INF), "infinite"),
        (Dict(x=Discrete(2)), {"y": 0}, r"observation\['x'\] is missing"),
        (Discrete(3, start=1), 0, "outside"),
        (Discrete(3), 1.5, "outside"),
        (MultiDiscrete([2, 3]), [1, 3], "outside"),
    ],
)
def test_a_malformed_observation_is_named(space, obs, message):
    with pytest.raises(RlcoreError, match=message):
        ObservationCodec(space).encode(obs)


def test_unsupported_spaces_are_named():
    with pytest.raises(RlcoreError, match=r"observation\['mission'\] is Text"):
        ObservationCodec(Dict(mission=Text(5)))
    with pytest.raises(RlcoreError, match="action is Sequence"):
        ActionCodec(Sequence(Discrete(2)))
    with pytest.raises(RlcoreError, match="10,000,000 choices, over the limit"):
        ActionCodec(Discrete(10**7))
    with pytest.raises(RlcoreError, match="1,000,000,000 values, over the limit"):
        ObservationCodec(Discrete(10**9))


def int8(*values):
    return np.array(values, np.int8)


@pytest.mark.parametrize(
    ("space", "mask", "flags"),
    [
        (Discrete(3), None, "111"),
        (Discrete(3), [True, False, True], "101"),
        (Discrete(3), np.float32([0, 1, 1]), "011"),
        (MultiDiscrete([2, 3]), int8(0, 1, 1, 0, 1), "01101"),
        (MultiDiscrete([2, 3]), (int8(0, 1), int8(1, 0, 1)), "01101"),
        (MultiDiscrete([[2], [1]]), ((int8(0, 1),), (int8(1),)), "011"),
        (MultiBinary(2), [1, 0, 1, 1], "1011"),
        (MultiBinary(3), int8(0, 1, 2), "100111"),
        (Tuple([Discrete(2), MultiBinary(1)]), (None, int8(1)), "1101"),
        (Dict(a=Discrete(2), b=Discrete(3)), {"b": [1, 0, 0], "a": [0, 1]}, "01100"),
        (MIXED[0], {"kind": [0, 1]}, "01"),
        (MIXED[1], (None, (int8(0, 1), int8(1, 0, 1)), None), "01101"),
        (Box(0, 1), None, ""),
        (Box(0, 1), np.zeros(0, bool), ""),
    ],
)
def test_masks_in_every_form(space, mask, flags):
    assert ActionCodec(space).encode_mask(mask).tolist() == [flag == "1" for flag in flags]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([1, 1, 1, 1], "has 4 entries.*needs 5"),
        ([1, 1, 0, 0, 0], "no legal action in head 1"),
        ([0, -INF, 0, 0, -INF], "1 for legal"),
        ("all", "array of 0s and 1s"),
    ],
)
def test_a_bad_mask_is_named(mask, message):
    with pytest.raises(RlcoreError, match=message):
        ActionCodec(MultiDiscrete([2, 3])).encode_mask(mask)


@pytest.mark.parametrize(("low", "high"), [(-2, 2), (0, 255), (0, 1e4), (-32767, 32767)])
def test_bounds_that_are_meant_are_spanned(low, high):
    codec = ActionCodec(Box(low, high, ()))
    assert [codec.decode(np.float32([end])) for end in (-1, 1)] == [low, high]


def test_nan_is_found_in_a_wide_observation():
    obs = np.zeros(10_000)
    codec = ObservationCodec(Box(-1, 1, obs.shape))
    assert not codec.encode(obs).any()
    obs[-1] = np.nan
    with pytest.raises(RlcoreError, match="NaN"):
        codec.encode(obs)
