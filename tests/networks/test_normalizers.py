import numpy as np
import pytest
import torch

from rlcore.interfaces import ObservationLayout
from rlcore.networks.normalizers import ObservationNormalizer


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (1e6, 1e3), (0, 1e-9)])
def test_numbers_of_any_size_are_standardised_and_categories_are_one_hot(centre, spread):
    rng = np.random.default_rng(0)
    columns = rng.normal(centre, spread, 600), np.full(600, 5), rng.integers(3, size=600)
    rows = np.stack(columns, 1).astype(np.float32)
    normalizer = ObservationNormalizer(ObservationLayout(2, (3,)), enabled=True)
    for piece in np.split(rows, [1, 100]):
        normalizer.update(piece, lambda own: own)

    features = normalizer(torch.from_numpy(rows)).numpy()
    assert (features[:, 0].mean(), features[:, 0].std()) == pytest.approx((0, 1), abs=1e-3)
    assert not features[:, 1].any()
    assert (features[:, 2:] == np.eye(3)[columns[2]]).all()
