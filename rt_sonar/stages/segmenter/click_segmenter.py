"""The segmenter's work on clicks that another detector stored: all that it does to sound but detect."""

import numpy as np

from rt_sonar.bearings.stored_clicks import steered_clicks
from rt_sonar.dsp.placing import cuts_from, onsets_in
from rt_sonar.dsp.pulses import Pulses
from rt_sonar.events.internal import CLIPPING, Block, Clicks, Item
from rt_sonar.stages.segmenter.sound_segmenter import SoundSegmenter


class ClickSegmenter(SoundSegmenter):
    """Finds the pulse in each stored waveform, and then measures and groups it like any other."""

    def push(self, block: Block | Clicks) -> list[Item]:
        assert isinstance(block, Clicks)
        self._clock.follow(block)
        self._ledger.next = block.until
        return self._echoes(self._pulses(block) if len(block.channel) else {}, block.until)

    def _pulses(self, clicks: Clicks) -> Pulses:
        lead, length = self._plan.windowing.cut
        onsets = onsets_in(clicks.waveforms, clicks.length, self._plan.trigger)
        cuts = cuts_from(clicks.waveforms, clicks.length, onsets - lead, length)
        pulses = {
            "sample": clicks.start + onsets,
            "channel": clicks.channel,
            "unix_s": clicks.stamp_s + onsets / self._plan.rate_hz,
            "uid": clicks.uid,
            "clipped": np.maximum(cuts.max(axis=1), -cuts.min(axis=1)) >= CLIPPING,
            "cut": cuts,
        }
        if beamformer := self._plan.beamformer():
            return steered_clicks(clicks, pulses, beamformer, self._plan.hydrophones)
        return pulses
