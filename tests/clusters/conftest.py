import pytest

from tests.clusters.back_ends import Local, Lsf, Slurm
from tests.support import running
from tests.support.fake_lsf import lsf  # noqa: F401
from tests.support.other_labs import ClosedLab, NeighbourLab
from tests.support.project import project  # noqa: F401
from tests.support.stand_ins import stand_ins  # noqa: F401


@pytest.fixture(scope="module")
def neighbour_lab(slurm_lab):
    with running(NeighbourLab(slurm_lab)) as lab:
        yield lab


@pytest.fixture
def neighbour(slurm, neighbour_lab):
    """A second idle cluster. Slurm's commands still use the first."""
    yield neighbour_lab
    neighbour_lab.reset()


@pytest.fixture(scope="module")
def closed_lab(slurm_lab):
    with running(ClosedLab(slurm_lab)) as lab:
        yield lab


@pytest.fixture
def island(closed_lab, monkeypatch):
    """The cluster that Slurm's commands use. Its nodes cannot reach the database."""
    monkeypatch.setenv("SLURM_CONF", str(closed_lab.conf))
    yield closed_lab
    closed_lab.reset()


@pytest.fixture
def light(bare_python):
    """A `seml` block for an interpreter with nothing but Sacred, which also starts fastest."""
    return {"python": bare_python}


@pytest.fixture
def back_end(request, project):  # noqa: F811
    """Give it "slurm", "lsf" or "local" as an indirect parameter."""
    name = request.param
    made = (
        Local(project)
        if name == "local"
        else {"slurm": Slurm, "lsf": Lsf}[name](project, request.getfixturevalue(name))
    )
    yield made
    made.close()
