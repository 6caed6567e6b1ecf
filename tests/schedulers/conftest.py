import pytest

from tests.schedulers.driver import Driver
from tests.support.fake_lsf import lsf
from tests.support.stand_ins import stand_ins

__all__ = ["lsf", "stand_ins"]


@pytest.fixture
def on_slurm(slurm, tmp_path):
    return Driver("slurm", slurm, tmp_path)


@pytest.fixture
def on_lsf(lsf, tmp_path):
    return Driver("lsf", lsf, tmp_path)


@pytest.fixture(params=["slurm", "lsf"])
def cluster(request):
    return request.getfixturevalue(f"on_{request.param}")
