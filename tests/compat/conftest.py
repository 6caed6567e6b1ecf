from tests.experiment.conftest import bare_python, project

__all__ = ["bare_python", "project"]
