"""The losses of linear models, as functions of raw scores with a row for each output."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from kernels_jit.linear.losses import SIGMOID, SOFTMAX


@dataclass(frozen=True)
class LogLoss:
    """Cross-entropy: of a sigmoid for two classes, of a softmax for more."""

    classes: int

    @property
    def code(self) -> int:
        """The kernels' name for this loss."""
        return SIGMOID if self.classes == 2 else SOFTMAX

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @property
    def ignores_common_shift(self) -> bool:
        """Whether adding one number to all of a row's scores changes nothing."""
        return self.classes > 2

    def curvature(self, scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Each example's second derivative with respect to the scores first[p] and second[p]."""
        if self.classes == 2:
            return expit(scores) * expit(-scores)
        shares = softmax(scores, axis=0)
        return shares[first] * ((first == second)[:, None] - shares[second])
