from ..answers.conftest import clinic, loaded, logistic

__all__ = ["clinic", "loaded", "logistic"]
