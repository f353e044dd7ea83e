"""Pictures of fitted models. matplotlib is imported only when one is drawn."""

from fastclf.plot._boundary import decision_boundary
from fastclf.plot._convergence import convergence
from fastclf.plot._validation import validation

__all__ = ["convergence", "decision_boundary", "validation"]
