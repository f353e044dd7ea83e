"""The share of each workload's time that would be left on 16 cores: the inverse of its bound, so a rise is worse."""

import sys
from importlib import import_module
from pathlib import Path

from ._library import public

sys.path.append(str(Path(__file__).parents[2]))  # asv imports only this folder
scaling = import_module("asv_bench.scaling")


class SixteenCores:
    params = (scaling.NAMES,)
    param_names = ("workload",)
    unit = "share of one core's time"

    def setup(self, name: str) -> None:
        public("SVC")
        if "kernels_jit.runtime.team" not in sys.modules:
            raise NotImplementedError("this commit runs its kernels in another way")
        try:
            scaling.WORKLOADS[name].load()
        except FileNotFoundError as error:
            raise NotImplementedError(str(error)) from error

    def track_time_left(self, name: str) -> float:
        print(scaling.describe(name, bound := scaling.measure(name)))
        return 1 / bound.gain
