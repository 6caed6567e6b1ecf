from tests.experiment.conftest import project

__all__ = ["project"]
