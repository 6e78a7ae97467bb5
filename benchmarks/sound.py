"""Noise, hum, gaps, clicks and clipping in sound, against the classical methods and ffmpeg."""

import json
import shutil
import subprocess
import sys
import time

import noisereduce
import numpy as np
import soundfile
from scipy import linalg, optimize, signal, special

import cosparse as cs
import harness
from harness import Row, duration
from pictures import margin

RATE = 44_100


def snr(clean, estimate):
    return 10 * np.log10(np.sum(clean**2) / max(np.sum((estimate - clean) ** 2), 1e-30))


def scale_free_snr(clean, estimate):
    return snr(clean * np.dot(estimate, clean) / np.dot(clean, clean), estimate)


def timed(function, inputs):
    """Return the results for some inputs, and the time for all."""
    start = time.perf_counter()
    return [function(each) for each in inputs], time.perf_counter() - start


def at_least(workload, figure, target):
    return Row(workload, "", "", f"{figure:.1f} dB", f"{target} dB", figure >= target)


def faster(workload, ours, peer, theirs, target):
    shown = duration(ours), f"{peer}, {duration(theirs)}", f"{theirs / ours:.1f}×", f"{target}×"
    return Row(workload, *shown, theirs >= target * ours)


def log_mmse(seen, rate):
    """Ephraim and Malah (1985), in frames of 32 ms, whose quietest fifth gives the noise."""
    size = round(0.032 * rate)
    transform = signal.ShortTimeFFT(signal.windows.hann(size, sym=False), size // 4, rate)
    cells = transform.stft(seen, padding="even")
    powers = abs(cells) ** 2
    quiet = np.argsort(powers.sum(axis=0))[: powers.shape[1] // 5]
    posteriors, previous = powers / powers[:, quiet].mean(axis=1, keepdims=True), 1
    for frame, posterior in enumerate(posteriors.T):
        prior = (0.98 * previous + 0.02 * (posterior - 1).clip(0)).clip(10**-2.5)
        wiener = prior / (prior + 1)
        gains = (wiener * np.exp(0.5 * special.exp1(wiener * posterior + 1e-9))).clip(None, 1)
        cells[:, frame] *= gains
        previous = posterior * gains**2
    return transform.istft(cells, k1=len(seen))


def janssen(gapped, order=512, context=2048, rounds=8):
    """Janssen, Veldhuis and Vries (1986), around each run of NaN."""
    whole = np.nan_to_num(gapped)
    for start, stop in np.flatnonzero(np.diff(np.isnan(gapped))).reshape(-1, 2) + 1:
        near, taper = (
            whole[start - context : stop + context],
            np.hanning(stop - start + 2 * context),
        )
        for _ in range(rounds):
            lags = np.fft.irfft(abs(np.fft.rfft(near * taper, 8192)) ** 2)[: order + 1]
            lags[0] *= 1 + 1e-9
            taps = np.append(1, linalg.solve_toeplitz(lags[:order], -lags[1:]))
            band = signal.correlate(taps, taps)
            whole[start:stop] = 0
            pulls = signal.fftconvolve(near, band, "same")[context:-context]
            column = np.pad(band[order:], (0, stop - start))[: stop - start]
            whole[start:stop] = linalg.solve_toeplitz(column, -pulls)
    return whole


def ffmpeg(name):
    """Return one of its filters as a function."""
    raw = ["-f", "f64le", "-ar", str(RATE), "-ac", "1"]
    command = ["ffmpeg", "-v", "error", *raw, "-i", "-", "-af", name, *raw, "-"]
    return lambda seen: np.frombuffer(subprocess.check_output(command, input=seen.tobytes()))


def noises(length, rate, rng):
    """Yield kinds of noise by name, at any level."""
    white, seconds = rng.standard_normal(length), np.arange(length) / rate
    yield "white noise", white
    slope = np.fft.rfftfreq(length, 1 / rate).clip(20) ** -0.5
    pink = np.fft.irfft(slope * np.fft.rfft(white), length)
    yield "pink noise", pink
    yield "pink noise that rises by 12 dB", pink * np.geomspace(1, 4, length)
    harmonics = np.array([1, 2, 3, 5, 7])
    yield (
        "hum",
        white / 10 + np.sin(np.outer(100 * np.pi * seconds + 1, harmonics)) @ (1 / harmonics),
    )


def speech(folder, rng):
    scores = {}
    for path in sorted(folder.glob("*_noisy.*")):
        (recorded, rate), clean = (
            soundfile.read(path),
            soundfile.read(str(path).replace("_noisy", "_truth"))[0],
        )
        added = {
            f"{name}, from 5 dB": clean + noise * clean.std() / noise.std() / 10**0.25
            for name, noise in noises(len(clean), rate, rng)
        }
        for name, seen in {"recorded noise": recorded, **added}.items():
            gated = (noisereduce.reduce_noise(seen, rate, stationary=is_) for is_ in (True, False))
            estimates = cs.denoise(seen), log_mmse(seen, rate), *gated
            scores.setdefault(name, []).append([scale_free_snr(clean, each) for each in estimates])
    for name, each in scores.items():
        ours, classical, *gated = np.mean(each, axis=0)
        yield margin(f"speech in {name}", ours, "log-MMSE", classical, 1)
        yield margin("the same", ours, "noisereduce, its better mode", max(gated), 1)


def gaps(music, rng):
    times = np.zeros(2)
    clean = [piece[RATE : 3 * RATE] for piece in music]
    for length in 16, 88, 441, 1764, 3528:
        starts = np.arange(6000, 80_000, 13_000) + rng.integers(2000, size=6)
        lost = np.add.outer(starts, np.arange(length)).ravel()
        gapped = [np.where(np.isin(np.arange(2 * RATE), lost), np.nan, each) for each in clean]
        results, seconds = zip(
            *(timed(fill, gapped) for fill in (cs.inpaint, janssen)), strict=True
        )
        ours, theirs = (
            np.mean([snr(a[lost], b[lost]) for a, b in zip(clean, each, strict=True)])
            for each in results
        )
        times += seconds
        yield margin(f"gaps of {1e3 * length / RATE:.2g} ms in music", ours, "Janssen", theirs, 1)
    yield faster("time for gaps of all five lengths", times[0], "Janssen", times[1], 2)


def clipped(clean):
    """Return a sound, clipped to 10 dB."""
    level = optimize.brentq(
        lambda at: snr(clean, clean.clip(-at, at)) - 10, 1e-6, 0.99 * abs(clean).max()
    )
    return clean.clip(-level, level)


def clipping(music, published):
    def gain(clean, seen, estimate):
        lost = clean != seen
        return snr(clean[lost], estimate[lost]) - snr(clean[lost], seen[lost])

    seen, workload = (
        [clipped(piece) for piece in music],
        "music clipped to 10 dB, gain on the clipped samples",
    )
    restored, seconds = timed(cs.declip, seen)
    ours = np.mean([*map(gain, music, seen, restored)])
    yield margin(workload, ours, "the best of 17 published", max(published.values()), 0)
    yield faster("time for that", seconds, "its duration", sum(map(len, music)) / RATE, 1)
    if shutil.which("ffmpeg"):
        # It is slow where so much is clipped.
        music, seen = ([piece[RATE : 3 * RATE // 2] for piece in each] for each in (music, seen))
        results, seconds = zip(
            *(timed(run, seen) for run in (cs.declip, ffmpeg("adeclip"))), strict=True
        )
        ours, theirs = (np.mean([*map(gain, music, seen, each)]) for each in results)
        yield margin("the same, on half a second of each", ours, "adeclip", theirs, 0)
        yield faster("time for that", seconds[0], "adeclip", seconds[1], 1)


def clicked(clean, rng):
    seen, count = clean.copy(), 30 * len(clean) // RATE
    for start in rng.integers(100, len(clean) - 100, count):
        burst = 2 * clean.std() * rng.standard_normal(rng.integers(2, 20))
        seen[start : start + len(burst)] += burst
    return seen


def clicks(music, rng):
    clean = [piece[: 3 * RATE] for piece in music]
    seen, workload = [clicked(piece, rng) for piece in clean], "music with 30 clicks a second"
    repaired, seconds = timed(cs.despike, seen)
    ours, unharmed = (
        np.mean([*map(snr, clean, repaired)]),
        min(snr(x, cs.despike(x)) for x in clean),
    )
    yield at_least(workload, ours, 36)
    yield at_least("`despike` on clean music, the least", unharmed, 40)
    if shutil.which("ffmpeg"):
        repaired, their_time = timed(ffmpeg("adeclick"), seen)
        yield margin(workload, ours, "adeclick", np.mean([*map(snr, clean, repaired)]), 0)
        yield faster("time for that", seconds, "adeclick", their_time, 1)


def heart(leads):
    leads = leads - leads.mean(axis=0)
    off, seen, lead = np.s_[9000:9800, 8], leads.copy(), leads[:, 8]
    seen[off] = np.nan
    filled = cs.inpaint(seen, channel_axis=1)
    yield at_least("an ECG's lead V3, off for 0.8 s", snr(leads[off], filled[off]), 24)
    hum = lead.std() / 2 * np.sin(0.12 * np.pi * np.arange(len(lead)))
    yield at_least("the same lead with hum, from 9 dB", snr(lead, cs.denoise(lead + hum)), 25)


def long_recording(music, rng):
    """A minute of stereo in pink noise with hum, and five of them."""
    clean = np.resize(np.concatenate(music), (2, 60 * RATE))
    kinds = dict(noises(clean.size, RATE, rng))
    noise = sum(kinds[name] / kinds[name].std() for name in ("pink noise", "hum"))
    seen = np.ascontiguousarray((clean + 0.2 * clean.std() * noise.reshape(2, -1)).T, "f4")
    ours = timed(cs.denoise, [seen])[1]
    yield faster("time to denoise a minute of stereo", ours, "its duration", 60, 20)
    theirs = timed(lambda x: noisereduce.reduce_noise(x.T, RATE), [seen])[1]
    yield faster("the same", ours, "noisereduce", theirs, 1)
    if sys.platform == "linux":
        longer = np.tile(seen, (5, 1))
        window = harness.peak_growth(lambda: cs.denoise(longer)) - longer.nbytes
        workload = "memory beyond the input and the output, for five minutes"
        yield Row(workload, "", "", f"{window / 1e6:.0f} MB", "200 MB", window < 2e8)


def rows(data):
    if data is None:
        return
    rng, folder = np.random.default_rng(0), data / "audio"
    music = [soundfile.read(path)[0] for path in sorted(folder.glob("music/*.wav"))]
    yield from speech(folder / "speech", rng)
    yield at_least(
        "`denoise` on clean music, the least", min(snr(x, cs.denoise(x)) for x in music), 30
    )
    yield from long_recording(music, rng)
    yield from gaps(music, rng)
    yield from clipping(music, json.loads((folder / "declipping_published.json").read_text()))
    yield from clicks(music, rng)
    yield from heart(np.load(data / "real" / "ecg_12_leads.npy").astype(float))


if __name__ == "__main__":
    harness.main(rows)
