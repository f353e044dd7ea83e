"""Who counts, and our ratio against the fastest peer that does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .contenders import Contender
from .quality import Quality


@dataclass(frozen=True)
class Outcome:
    contender: Contender
    status: Literal["finished", "over limit", "missing", "failed"]
    times: tuple[float, ...] = ()
    quality: float | None = None
    note: str = ""

    @property
    def time(self) -> float:
        return min(self.times)


@dataclass(frozen=True)
class Verdict:
    outcomes: Sequence[Outcome] = ()
    counted: Sequence[Outcome] = ()  # within the slack of the best quality, ours included
    ours: Outcome | None = None
    rival: Outcome | None = None  # the fastest peer that counts
    ratio: float | None = None
    reason: str = ""  # why there is no ratio


def judge(outcomes: Sequence[Outcome], quality: Quality) -> Verdict:
    best = min((each.quality for each in outcomes if each.quality is not None), default=0.0)
    counted = [each for each in outcomes if each.quality is not None and quality.admits(each.quality, best)]
    ours = next((each for each in outcomes if each.contender.is_ours), None)
    peers = [each for each in counted if not each.contender.is_ours]
    rival = min(peers, key=lambda each: each.time, default=None)

    if ours is None:
        reason = "fastclf was not run"
    elif ours.status != "finished":
        reason = f"fastclf: {ours.status}"
    elif ours not in counted:
        reason = "our quality is outside the slack"
    elif rival is None:
        reason = "no peer of equal quality"
    else:
        return Verdict(outcomes, counted, ours, rival, ratio=rival.time / ours.time)
    return Verdict(outcomes, counted, ours, rival, reason=reason)
