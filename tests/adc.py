"""A real ALSA device for tests, which plays given samples. See virtual_adc/README.md."""

import os
import shutil
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import numpy as np
from commands import needs

MAKE_DEVICE = Path(__file__).parent / "virtual_adc/make-device"
FORMATS = {16: "S16_LE", 24: "S24_3LE", 32: "S32_LE"}


def virtual_adc(folder, samples, rate_hz=500_000, loop=False, bits=None, **traits):
    """The environment in which the device `sonar` plays `samples`: frames, or frames × channels.

    They are int16, int32 (of which `bits=24` keeps the top), or floats with full scale 1, played as int16.
    While `folder/gone`, `stall` or `lose` exists, the device is unplugged, stalls or silently loses frames.
    `traits` are further options of the plugin, such as `periods=32`.
    """
    needs(shutil.which("gcc"), "gcc")
    needs(Path("/usr/include/alsa/asoundlib.h").exists(), "libasound2-dev")
    if samples.dtype.kind == "f":
        samples = np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16)
    bits = bits or 8 * samples.itemsize
    raw = Path(folder) / "sonar.raw"
    raw.parent.mkdir(parents=True, exist_ok=True)
    raw.write_bytes(packed(samples, bits))
    options = [
        "--rate",
        rate_hz,
        "--channels",
        samples[0].size,
        "--format",
        FORMATS[bits],
        *["--loop"] * loop,
    ]
    configuration = subprocess.check_output([sys.executable, MAKE_DEVICE, folder, raw, *map(str, options)])
    path = Path(os.fsdecode(configuration).strip())
    with path.open("a") as file:
        file.writelines(f"pcm.sonar.{name} {value}\n" for name, value in traits.items())
    return os.environ | {"ALSA_CONFIG_PATH": str(path)}


def packed(samples, bits):
    """The top `bits` of each sample, as interleaved little-endian bytes."""
    return samples.reshape(-1).view(np.uint8).reshape(-1, samples.itemsize)[:, -bits // 8 :].tobytes()


def needs_portaudio():
    needs(find_library("portaudio"), "libportaudio2")
