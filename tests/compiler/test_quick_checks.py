"""The guards' quick tests, and quick binding, pass only where the slow ways would."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import Tensor

from rlcore.compiler.function import Compiled, Options
from rlcore.compiler.guards import layouts
from rlcore.compiler.guards.checker import Checker
from rlcore.compiler.guards.expectations import Entry, Field, Form, Names, Reading, Settings

TENSOR_CHANGES = {
    "other data": lambda x: setattr(x, "data", x.clone()),
    "another offset": lambda x: x.as_strided_(x.shape, x.stride(), 1),
    "another type": lambda x: setattr(x, "data", x.view(torch.int32)),
    "a moved storage": lambda x: x.untyped_storage().resize_(1 << 20),
    "another storage": lambda x: x.set_(torch.zeros(3, 3)),
    "a swap": lambda x: torch.utils.swap_tensors(x, torch.zeros(3, 3)),
    "other strides": lambda x: x.t_(),
    "fewer columns": lambda x: x.as_strided_((3, 2), x.stride()),
    "one more axis": lambda x: x.unsqueeze_(2),
    "unfrozen": lambda x: x.requires_grad_(),
    "part of a graph": lambda x: x.add_(torch.zeros(3, requires_grad=True)),
}


def watching(tensor):
    form = Form(tensor)
    form.matters = True
    return Checker([Reading(tensor, Tensor.data_ptr), form])


def test_the_layouts_are_found_here():
    """Or else the guards would still be right, but several times slower."""
    tensor = torch.zeros(2)
    assert layouts.data_words(tensor) and layouts.form_words(tensor, with_gradients=True)
    assert layouts.field_words(tensor, "_backward_hooks")
    assert layouts.field_words(watching, "__defaults__")


@pytest.mark.parametrize("has_layout", [True, False])
@pytest.mark.parametrize("was_frozen", [True, False])
@pytest.mark.parametrize("change", TENSOR_CHANGES)
def test_each_change_to_a_tensor_is_seen(change, was_frozen, has_layout, monkeypatch):
    if not has_layout:
        monkeypatch.setattr(layouts, "_tensor_layout", lambda: None)
    tensor = torch.zeros(16).resize_(3, 3)
    if was_frozen:
        tensor.requires_grad_().requires_grad_(False)
    holds = watching(tensor)
    assert holds()
    tensor.add_(1)
    assert holds()
    TENSOR_CHANGES[change](tensor)
    assert not holds() and not holds()


def test_a_view_is_seen_to_follow_its_base():
    base = torch.zeros(4)
    holds = watching(base[:2])
    assert holds()
    base.requires_grad_()
    assert not holds()


def test_a_tensor_of_many_axes_is_watched_in_all_of_them():
    tensor = torch.zeros(1, 1, 1, 1, 1, 2, 2)
    holds = watching(tensor)
    assert holds()
    tensor.transpose_(5, 6)
    assert not holds()


def test_a_number_that_takes_the_address_of_an_equal_one_is_seen():
    number = float("0.5")
    (cell,) = (lambda: number).__closure__
    holds = Checker([Field(cell, "cell_contents")])
    assert holds()
    number = float("0.5")
    assert holds()
    number = None
    number = float("0.25")
    assert not holds()


@pytest.mark.parametrize("change", ["read", "new"])
def test_an_object_that_never_stays_the_same_is_still_watched(change):
    space = {"read": 1, "unread": 0}
    holds = Checker([Entry(space, "read"), Names(space)])
    for space["unread"] in range(3):
        assert holds()
    space[change] = 2
    assert not holds()


def test_settings_are_watched():
    holds = Checker([Settings("cpu")])
    assert holds()
    with torch.autocast("cpu"):
        assert not holds()
    with torch.autograd.set_detect_anomaly(True):
        assert not holds()
    assert holds()


def test_a_copy_of_a_checker_watches_the_copy():
    space = {"read": 1}
    holds = Checker([Entry(space, "read")])
    assert holds()
    own_space, own = copy.deepcopy((space, holds))
    own_space["read"] = 2
    assert holds() and not own()


def test_inputs_that_differ_from_the_last_in_any_way_give_pytorchs_result():
    def function(batch, terms):
        return ((batch.x - batch.y) * terms.scale * (-1 if terms.flip else 1) + terms.shift,)

    rng = np.random.default_rng(0)
    x, y = rng.random((2, 20, 2), np.float32)
    usual = {"scale": 2.0, "shift": 1.0, "flip": False}
    unusual = [
        ({"x": y, "y": x}, usual | {"scale": 3.0}),
        ({"y": x, "x": y}, usual),
        ({"x": x[:19], "y": y[:19]}, usual),
        ({"x": x[::-1], "y": np.asfortranarray(y)}, usual),
        ({"x": x.astype(np.float64), "y": y}, usual),
        ({"x": x, "y": y[:, :1].copy()}, usual),
        ({"x": x, "y": y}, usual | {"flip": True}),
        ({"x": x, "y": y}, usual | {"scale": np.float32(5)}),
        ({"x": x, "y": y}, {"shift": 2.0, "scale": 1.0, "flip": False}),
    ]
    fast = Compiled(function, Options(compiled=True), "the function", by_row=True)
    slow = Compiled(function, Options(compiled=False), "the function")
    for case in unusual:
        for fields, terms in [({"x": x, "y": y}, usual)] * 2 + [case]:
            inputs = SimpleNamespace(**fields), SimpleNamespace(**terms)
            np.testing.assert_allclose(fast(*inputs)[0], slow(*inputs)[0], atol=1e-6)
