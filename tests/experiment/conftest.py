import pytest

from tests.experiment.project import Project


@pytest.fixture
def project(tmp_path, bare_python):
    project = Project(tmp_path)
    project.seml["python"] = bare_python
    yield project
    project.close()
