"""Draw docs/images/sound.png from the benchmarks' folder of real data, which is the argument.

The speech is from LibriSpeech, read by Heather Barnett (CC BY 4.0). The trumpet is played by Mihai
Sorohan (CC BY 3.0).
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile
from PIL import Image
from scipy import signal

import cosparse as cs

OUTPUT = Path(__file__).parents[1] / "docs/images/sound.png"


def panels(folder):
    """Yield the damage, the call, the sample rate, and the clean and the damaged sound."""
    rng, (speech, rate) = np.random.default_rng(0), soundfile.read(folder / "speech.wav")
    seconds = np.arange(len(speech)) / rate
    hiss = signal.lfilter([1], [1, -0.6], rng.standard_normal(len(speech))) * 1.3**seconds
    hum = sum(np.sin(2 * np.pi * 100 * k * seconds) / k**0.5 for k in range(1, 9))
    yield (
        "hum and rising hiss",
        cs.denoise,
        rate,
        speech,
        speech + speech.std() * (hiss / 12 + hum / 3),
    )

    trumpet, rate = soundfile.read(folder / "trumpet.wav", frames=66_150)
    gapped = trumpet.copy()
    for start in range(5000, len(trumpet), 7000):
        gapped[start : start + 882] = np.nan
    yield "gaps of 20 ms", cs.inpaint, rate, trumpet, gapped

    clicked = trumpet.copy()
    for start in rng.integers(100, len(trumpet) - 100, 30):
        clicked[start : start + 10] += 2 * trumpet.std() * rng.standard_normal(10)
    yield "clicks", cs.despike, rate, trumpet, clicked

    level = np.quantile(abs(trumpet), 0.85)
    yield "15% clipped", cs.declip, rate, trumpet, trumpet.clip(-level, level)


def main():
    figure, rows = plt.subplots(4, 3, figsize=(12, 9), sharey="row", layout="constrained")
    for row, (damage, call, rate, clean, seen) in zip(
        rows, panels(Path(sys.argv[1]) / "real"), strict=True
    ):
        sounds = {"original": clean, damage: np.nan_to_num(seen), f"cs.{call.__name__}": call(seen)}
        top = None
        for axes, (title, sound) in zip(row, sounds.items(), strict=True):
            hertz, seconds, powers = signal.spectrogram(sound, rate, "hann", 512, 384)
            levels = 10 * np.log10(powers + 1e-30)
            top = top or levels.max()
            extent = (0, seconds[-1], 0, hertz[-1] / 1e3)
            axes.imshow(
                levels,
                "magma",
                vmin=top - 75,
                vmax=top,
                origin="lower",
                extent=extent,
                aspect="auto",
            )
            error = np.sum((sound - clean) ** 2) / np.sum(clean**2)
            axes.set_title(f"{title}, {-10 * np.log10(error):.1f} dB" if error else title)
        row[0].set_ylabel("kHz")
    figure.supxlabel("seconds", fontsize="medium")
    figure.savefig(OUTPUT, dpi=80)
    Image.open(OUTPUT).convert("RGB").quantize(128).save(OUTPUT, optimize=True)


if __name__ == "__main__":
    main()
