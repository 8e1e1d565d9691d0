import numpy as np
import pytest

from rlcore.native.random import permutation


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_a_permutation_is_numpys_and_leaves_the_generator_as_numpy_does(bits):
    ours, theirs = np.random.Generator(bits(0)), np.random.Generator(bits(0))
    for size in (0, 1, 2, 3, 255, 256, 257, 4096):
        np.testing.assert_array_equal(permutation(ours, size), theirs.permutation(size))
    assert ours.random() == theirs.random()
