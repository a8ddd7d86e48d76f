from tests.model.conftest import folder

__all__ = ["folder"]
