"""Writes files as PAMGuard, SoundTraps, HARPs and AudioMoths do."""

import struct
from datetime import UTC, datetime

import numpy as np
import soundfile

RATE_HZ = 500_000
START_S = 1_717_250_705  # 2024-06-01T14:05:05Z


def wav(samples, rate_hz=RATE_HZ, before=(), after=(), bits=16):
    """A mono WAV file's bytes, with chunks of (name, body) before and after its samples."""
    width = samples.itemsize
    form = b"fmt ", struct.pack("<HHIIHH", 1, 1, rate_hz, width * rate_hz, width, bits)
    chunks = [form, *before, (b"data", samples.tobytes()), *after]
    body = b"".join(name + struct.pack("<I", len(own)) + own + bytes(len(own) % 2) for name, own in chunks)
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def harp(raw_files, stated_hz=RATE_HZ, version=1):
    """An x.wav of raw files, each a Unix time and its samples."""
    extra = bytes(4 * (version == 2))
    chunk = struct.pack("<B35xH18x", version, len(raw_files)) + extra
    for unix_s, samples in raw_files:
        at = datetime.fromtimestamp(unix_s, UTC)
        clock = at.year - 2000, *at.timetuple()[1:6], round(at.microsecond / 1000)
        chunk += struct.pack("<6BH4xI4xI8x", *clock, samples.nbytes, RATE_HZ) + extra
    return wav(np.concatenate([samples for _, samples in raw_files]), stated_hz, [(b"harp", chunk)])


def audiomoth(parts):
    """A triggered recording of parts that are samples, or a number of 256-sample blocks left out."""
    comment = b"Recorded at 11:05:05 01/06/2024 (UTC-3) by AudioMoth 24. Amplitude threshold was 512.\0"
    blocks = [
        np.r_[2 * (part >> np.arange(32) & 1) - 1, np.zeros(224)] if isinstance(part, int) else part
        for part in parts
    ]
    info = b"INFOICMT" + struct.pack("<I", len(comment)) + comment
    return wav(np.concatenate(blocks).astype(np.int16), before=[(b"LIST", info)])


def _texts(*texts):
    return b"".join(struct.pack(">H", len(text)) + text for text in texts)


def pgdf_click(unix_s, counted, uid, waveforms, channel_map=1):
    """One click of format 6, from its channels × samples with full scale 1."""
    peak = abs(waveforms).max()
    own = struct.pack(">IHIHHf", channel_map, 0, 0, 0, 0, peak)
    own += np.rint(waveforms / peak * 127).astype(np.int8).tobytes()
    shared = round(unix_s * 1000), 0b111101, channel_map, uid, counted, waveforms.shape[1], len(own)
    body = struct.pack(">qHIqqii", *shared) + own
    return struct.pack(">ii", len(body) + 8, 1000) + body


def pgdf(clicks, length_s, start_s=START_S, first_count=0, module=b"Click Detector", rate_hz=RATE_HZ):
    """A file of these clicks. Without a length it has no footer."""
    header = b"PAMGUARDDATA" + _texts(b"2.02.17", b"CORE")
    header += struct.pack(">qqq", round(start_s * 1000), 0, first_count) + _texts(module, module, b"Clicks")
    content = struct.pack(">iii", len(header) + 16, -1, 6) + header + bytes(4)
    content += struct.pack(">iiii", 16, -3, 4, 0) + b"".join(clicks)
    if length_s is None:
        return content
    end = round((start_s + length_s) * 1000), 0, first_count + round(length_s * rate_hz)
    return content + struct.pack(">iii", 12, -4, 0) + struct.pack(">iiiqqq28x", 64, -2, len(clicks), *end)


def clicks_of(sound, at, lead=100, length=400, first_uid=1):
    """What a detector stores of 16-bit frames × channels, in which it found clicks at these samples."""
    everywhere = (1 << sound.shape[1]) - 1
    return [
        pgdf_click(START_S + start / RATE_HZ, start, uid, sound[start : start + length].T / 32768, everywhere)
        for uid, start in enumerate((np.asarray(at) - lead).tolist(), first_uid)
    ]


def soundtrap_clicks(stem, sound, at, length_s, lead=100, length=400):
    """Writes the three files of a SoundTrap's click detector, and returns the list."""
    starts = np.asarray(at) - lead
    soundfile.write(f"{stem}.dwv", sound[starts[:, None] + np.arange(length)].ravel(), RATE_HZ, format="WAV")
    lines = [f"{START_S + start // RATE_HZ},{start % RATE_HZ * 2},D,1,-18,," for start in starts]
    heading = '"rtime","mticks","report","state","nl","thr","scnt"'
    (path := stem.with_name(f"{stem.name}.bcl")).write_text(
        "\n".join([heading, f"{START_S},0,E,1,,,", *lines])
    )
    stem.with_name(f"{stem.name}.log.xml").write_text(
        f'<CFG ID="12"><FS> {RATE_HZ} </FS><SUFFIX> dwv </SUFFIX><BLKLEN> {length} </BLKLEN></CFG>'
        f'<PROC_EVENT ID="12">\n<WavFileHandler SamplingTimePeriod="{length_s * 1e6:.0f} us"/></PROC_EVENT>'
    )
    return path
