"""The step that turns each pulse's cut into a window, and measures it."""

from rt_sonar.dsp.measures import measure
from rt_sonar.dsp.pulses import Pulses
from rt_sonar.stages.segmenter.plan import SegmenterPlan


class Measuring:
    """Replaces the column `cut` by `window`, and adds a column for each measure of the window."""

    def __init__(self, plan: SegmenterPlan) -> None:
        self._plan = plan

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        if not pulses:
            return pulses, settled
        plan, pulses = self._plan, dict(pulses)
        windows = plan.front_end.clean(plan.windowing.from_cuts(pulses.pop("cut")), plan.rumble_hz)
        pulses |= {"window": windows, **measure(windows, plan.front_end.rate_hz, plan.band_hz)}
        if (full_scale_db := plan.analysis.full_scale_db_re_1upa) is not None:
            for level in ("peak", "peak_to_peak"):
                pulses[f"{level}_db_re_1upa"] = (pulses[f"{level}_dbfs"] + full_scale_db).round(2)
        return pulses, settled
