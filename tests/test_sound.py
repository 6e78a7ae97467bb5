"""Noise, hum, gaps, clicks and clipping in sound and other signals."""

import pickle

import dask.array as da
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal
from scipy import signal

import cosparse as cs
from scenes import heartbeats, noisy, plucked, rms, scene, voice

VOICE, MUSIC, HEART = voice(), plucked(), heartbeats()


def snr(estimate, truth):
    return 20 * np.log10(rms(truth) / max(rms(estimate - truth), 1e-30))


def coloured(length, numerator=(1,), denominator=(1,), seed=1):
    noise = signal.lfilter(numerator, denominator, noisy(np.zeros(length), 1, seed))
    return noise / noise.std()


def rumble(length, seed=1):
    return coloured(length, denominator=(1, -0.95), seed=seed)


def mains(length, frequency=0.0071):
    """Four harmonics, whose frequency wanders by a thousandth."""
    phase = (frequency * (1 + 1e-3 * np.sin(np.arange(length) / 5e4))).cumsum()
    return sum(np.sin(k * phase + k) / k for k in (1, 2, 3, 5))


def gaps(length, *spans):
    missing = np.zeros(length, bool)
    for start, size in spans:
        missing[start : start + size] = True
    return missing


@pytest.mark.parametrize(
    ("noise", "gain"),
    [(rumble(90_000), 5), (coloured(90_000, *signal.butter(4, [0.2, 0.5], "band")), 20)],
    ids=["rumble", "hiss"],
)
def test_a_spectrum_is_learned_from_the_pauses(noise, gain):
    seen = VOICE + 0.5 * noise
    found = cs.noise.learn(seen)
    assert "drifting" in found.kinds
    assert found.std() == pytest.approx(0.5, rel=0.2)
    restored = cs.denoise(seen)
    assert snr(restored, VOICE) > 6 + gain
    assert_array_equal(cs.denoise(seen, noise=pickle.loads(pickle.dumps(found))), restored)


def test_white_noise_under_a_sound_is_taken_for_nothing_else():
    assert cs.noise.learn(noisy(VOICE, 0.5)).kinds == ("white",)


@pytest.mark.parametrize("change", ["level", "colour"])
def test_noise_is_followed_as_it_drifts(change):
    clean, time = voice(600_000), np.linspace(0, 1, 600_000)
    white = coloured(600_000)
    noise = white * 10 ** (time - 0.8) if change == "level" else white * (time < 0.5) / 2
    noise += (change == "colour") * (time >= 0.5) * rumble(600_000) / 2
    restored = cs.denoise(clean + noise)
    for part in np.s_[:150_000], np.s_[-150_000:]:
        # As well as that part alone, in which it all but stands still.
        alone = cs.denoise((clean + noise)[part])
        assert (
            rms((restored - clean)[part]) < 1.15 * rms(alone - clean[part]) < 0.7 * rms(noise[part])
        )


def test_digital_silence_neither_hides_the_noise_nor_gets_any():
    seen = np.pad(VOICE + 0.5 * rumble(90_000) + 0.3 * mains(90_000), 40_000)
    restored = cs.denoise(seen)
    assert snr(restored[40_000:-40_000], VOICE) > 10
    assert abs(restored[:30_000]).max() < 0.01


@pytest.mark.parametrize(("size", "least"), [(0.3, 27), (3, 20)])
def test_hum_is_subtracted(size, least):
    seen = noisy(VOICE, 0.01) + size * mains(90_000)
    assert "hum" in cs.noise.learn(seen).kinds
    assert snr(cs.denoise(seen), VOICE) > least


@pytest.mark.parametrize("step", [1, 4])
def test_an_electrocardiogram_loses_its_hum_and_keeps_its_own_harmonics(step):
    lead, hum = HEART[::step, 0], mains(20_000, 0.314)[::step] * (step == 1)
    hum = hum + np.sin(0.377 * np.arange(0, 20_000, step)) * (step > 1)
    assert snr(cs.denoise(noisy(lead, 0.002) + 0.1 * hum), lead) > 30
    for clean in lead, np.tile(lead[: 760 // step], 26):
        assert snr(cs.denoise(noisy(clean, 0.002)), clean) > 35


def test_a_heart_that_changes_its_pace_is_no_rumble():
    t = np.arange(200_000)
    beats = np.tile(HEART[:19_000, 0], 11)[: len(t)]
    waves = beats + 3 * np.convolve(beats, np.hanning(301) / 150, "same")
    lead = np.interp(t + 3000 * np.sin(t / 15_000), t, waves) * (1 + 0.4 * np.sin(t / 20_000))
    assert snr(cs.denoise(noisy(lead, 0.002)), lead) > 35


def test_a_cycle_in_a_series_without_pauses_is_no_hum():
    series = rumble(30_000) + np.sin(2 * np.pi * np.arange(30_000) / 24)
    assert "hum" not in cs.noise.learn(series).kinds


@pytest.mark.parametrize("clean", [MUSIC, MUSIC[20_000:60_000], plucked(300_000, 1), VOICE])
def test_clean_sound_comes_back_all_but_unchanged(clean):
    assert snr(cs.denoise(clean), clean) > 30


def chords(length=90_000):
    """Low chords that never pause, whose partials are too close to be told apart."""
    rng, t = np.random.default_rng(0), np.arange(length)
    pitches = 0.016 * 2 ** (np.arange(24) / 12)
    sound = sum(
        np.sin(k * pitch * t + rng.uniform(0, 7)) * (1 + 2 * k * (t // 20_000 % 3 == i % 3)) / k**3
        for i, pitch in enumerate(pitches)
        for k in range(1, 9)
    )
    return sound / sound.std()


def test_close_bass_notes_are_no_rumble():
    assert snr(cs.denoise(chords()), chords()) > 30


def test_rumble_goes_from_beneath_music_that_never_pauses():
    clean = plucked(200_000, 1)
    seen = clean + 0.3 * coloured(200_000, denominator=(1, -0.997))
    assert snr(cs.denoise(seen), clean) > snr(seen, clean) + 4


def test_two_long_lines_are_stereo():
    clean = np.c_[VOICE, voice(seed=1)]
    seen = clean + 0.5 * np.c_[rumble(90_000), coloured(90_000, seed=2)]
    restored = cs.denoise(seen)
    assert snr(restored, clean) > 12
    assert_array_equal(restored, cs.denoise(seen, channel_axis=1))
    assert_array_equal(restored.T, cs.denoise(seen.T))
    missing = gaps(90_000, (9000, 40))
    assert_array_equal(cs.inpaint(clean, missing), cs.inpaint(clean, missing, channel_axis=1))


def test_noise_that_two_channels_share():
    clean = np.c_[VOICE, -VOICE]
    seen = noisy(clean, 0.05) + 0.5 * coloured(90_000, (1, 0.5))[:, None]
    assert snr(cs.denoise(seen), clean) > snr(cs.denoise(seen[:, 0]), VOICE) + 10


def test_chunks_agree_with_the_whole():
    seen = voice(150_000) + 0.5 * rumble(150_000) + 0.3 * mains(150_000)
    model = cs.noise.Hum(2**15) + cs.noise.Drifting(2**15)
    lazy = cs.dask.denoise(da.from_array(seen, 40_001), noise=model)
    assert snr(lazy.compute(scheduler="synchronous"), cs.denoise(seen, noise=model)) > 50


def test_bad_models_are_refused():
    with pytest.raises(ValueError, match="span must be"):
        cs.noise.Drifting(5)
    with pytest.raises(ValueError, match="models of a signal"):
        cs.denoise(scene(), noise=cs.noise.Hum(2**18))


@pytest.mark.parametrize("length", [2, 40, 300, 5000])
def test_given_models_take_a_signal_of_any_length(length):
    model = cs.noise.Hum(2**14) + cs.noise.Drifting(2**14)
    assert abs(cs.denoise(noisy(np.full(length, 9.0), 1), noise=model) - 9).max() < 5


@pytest.mark.parametrize(
    "spans",
    [
        [(9000, 64)],
        [(9000, 3528)],
        [(0, 300), (29_700, 300)],
        [(9000, 2000), (11_010, 2000)],
        [(start, 30) for start in range(5000, 9000, 70)],
    ],
    ids=["short", "80 ms", "ends", "two long", "crowded"],
)
def test_a_chord_goes_on_through_gaps(spans):
    t, missing = np.arange(30_000), gaps(30_000, *spans)
    chord = np.sin(0.063 * t) + 0.7 * np.sin(0.079 * t + 1) + 0.5 * np.sin(0.094 * t + 2)
    seen = noisy(chord, 0.01)
    filled = cs.inpaint(seen, missing)
    assert_array_equal(filled[~missing], seen[~missing])
    assert snr(filled[missing], chord[missing]) > 25


@pytest.mark.parametrize("span", [(0, 3500), (26_000, 4000)])
def test_a_long_gap_at_an_end_is_predicted_from_one_side(span):
    tone, missing = np.sin(0.063 * np.arange(30_000)), gaps(30_000, span)
    assert snr(cs.inpaint(noisy(tone, 0.01), missing)[missing], tone[missing]) > 10


def test_a_gap_gets_the_mean_that_the_true_process_gives_it():
    taps, missing = np.array([1, -1.8, 0.97]), gaps(20_000, (0, 12), (10_000, 30))
    series = coloured(20_500, denominator=taps)[500:]
    filled = cs.inpaint(series, missing)
    for near in np.s_[:200], np.s_[9900:10_100]:
        response = signal.lfilter([1], taps, np.eye(1, 3000)[0])
        lags = np.correlate(response, response, "full")[2999:]
        covariance, lost = lags[abs(np.subtract.outer(*[np.arange(200)] * 2))], missing[near]
        weights = np.linalg.solve(covariance[~lost][:, ~lost], series[near][~lost])
        assert rms(filled[near][lost] - covariance[lost][:, ~lost] @ weights) < 0.2


def test_slow_series_are_bridged():
    t, missing = np.arange(30_000), gaps(30_000, (2000, 300), (9000, 9000))
    errors = abs(cs.inpaint(3 + t / 1e4, missing) - 3 - t / 1e4)
    assert errors[:9000].max() < 1e-9
    assert errors.max() < 0.02
    walk, missing = noisy(0.0 * t, 1).cumsum(), t % 1000 > 900
    line = np.interp(t, t[~missing], walk[~missing])
    assert rms(cs.inpaint(walk, missing) - walk) < 1.1 * rms(line - walk)


@pytest.mark.parametrize("length", [800, 9000])
def test_a_lead_that_is_off_follows_the_others(length):
    seen = noisy(HEART, 0.002)
    seen[5000 : 5000 + length, 2] = np.nan
    lost = np.isnan(seen)
    assert snr(cs.inpaint(seen, channel_axis=1)[lost], HEART[lost]) > 18


def test_an_unrelated_channel_does_no_harm():
    pair = np.c_[MUSIC, VOICE]
    pair[40_000:40_200, 0] = np.nan
    assert_array_equal(cs.inpaint(pair)[:, 0], cs.inpaint(pair[:, 0]))


@pytest.mark.parametrize(
    ("clean", "gain"), [(MUSIC[:40_000], 12), (VOICE[:40_000], 5)], ids=["music", "voice"]
)
@pytest.mark.parametrize(("low", "high"), [(-1.2, 1.2), (-np.inf, 1), (-0.8, 2)])
def test_clipped_peaks_come_back_beyond_their_levels(clean, gain, low, high):
    seen = clean.clip(low, high)
    restored, lost = cs.declip(seen), seen != clean
    assert_array_equal(restored[~lost], seen[~lost])
    assert np.all(abs(restored[lost]) >= abs(seen[lost]))
    assert snr(restored, clean) > snr(seen, clean) + gain


def test_a_louder_click_does_not_hide_the_level():
    clean = MUSIC[:30_000]
    seen = clean.clip(-1.2, 1.2)
    seen[[clean.argmax(), clean.argmin()]] = 3, -2
    assert snr(cs.declip(seen), clean) > snr(seen, clean) + 12


def test_each_channel_has_its_own_levels_which_dither_does_not_hide():
    clean = np.c_[MUSIC[:30_000], 100 + MUSIC[30_000:60_000]]
    seen = noisy(clean.clip([-1, 98.5], [1, 101.5]), 1e-4)
    assert np.all((cs.declip(seen) - clean).std(axis=0) < 0.3 * (seen - clean).std(axis=0))


@pytest.mark.parametrize(
    "whole",
    [
        MUSIC,
        np.round(3000 * MUSIC),
        np.sin(2 * np.pi * np.arange(9000) / 50),
        np.round(100 * np.sin(0.013 * np.arange(90_000))),
        np.sign(np.sin(0.1 * np.arange(1, 900))),
    ],
)
def test_what_was_not_clipped_is_unchanged(whole):
    assert_array_equal(cs.declip(whole), whole)


def test_a_picture_is_declipped_by_inpainting():
    y, x = np.mgrid[:48, :48]
    hill = 200 * np.exp(-((x - 24) ** 2 + (y - 24) ** 2) / 300)
    seen = hill.clip(None, 180)
    assert rms(cs.declip(seen) - hill) < 0.5 * rms(seen - hill)


@pytest.mark.parametrize("size", [0.2, 2])
def test_clicks_go_and_little_else_changes(size):
    rng, seen = np.random.default_rng(0), MUSIC.copy()
    for start, length in zip(range(700, 89_000, 1500), rng.integers(1, 25, 99), strict=False):
        seen[start : start + length] += size * rng.standard_normal(length)
    repaired = cs.despike(seen)
    assert snr(repaired, MUSIC) > 40
    assert np.sum(repaired != seen) < 2 * np.sum(seen != MUSIC)


def test_dropouts_are_filled():
    seen = MUSIC * ~gaps(90_000, (10_000, 20), (30_000, 400))
    seen[52_000:52_100] = seen[51_999]
    assert snr(cs.despike(seen), MUSIC) > snr(seen, MUSIC) + 20


def test_crowded_spikes_go():
    wave = noisy(np.sin(0.02 * np.arange(9000)), 0.01)
    seen = wave + 5 * (np.random.default_rng(0).random(9000) < 0.05)
    assert rms(cs.despike(seen) - wave) < 0.1


@pytest.mark.parametrize("clean", [MUSIC, VOICE, noisy(HEART, 0.002), np.round(4 * MUSIC)])
def test_attacks_heartbeats_and_plateaus_are_no_clicks(clean):
    assert snr(cs.despike(clean, 1 if clean.ndim > 1 else None), clean) > 50


def test_noise_beside_silence_is_no_crowd_of_spikes():
    bursts = coloured(60_000) * (np.arange(60_000) % 20_000 < 7000)
    assert_array_equal(cs.despike(bursts), bursts)


def test_the_command_does_not_clip_again(cli):
    clean = np.c_[MUSIC[:20_000], MUSIC[20_000:40_000]] * 20_000
    seen = clean.clip(-32768, 32767).round().astype("i2")
    soundfile.write("loud.flac", seen, 16_000)
    summary = cli("declip loud.flac -o whole.wav")
    assert summary["noise_model"].count("clipped(low=-32768") == 2
    assert any("scaled by" in note for note in summary["notes"])
    assert not any("were clipped" in note for note in summary["notes"])
    whole = soundfile.read("whole.wav", dtype="int16")[0].astype(float)
    assert snr(whole * abs(clean).max() / 32767, clean) > 20
    cli("declip loud.flac --float -o floats.wav")
    assert snr(soundfile.read("floats.wav")[0] * 32768, cs.declip(seen)) > 100
    np.save("loud.npy", seen)
    assert any("floats" in note for note in cli("declip loud.npy -o whole.npy")["notes"])
    assert snr(np.load("whole.npy"), cs.declip(seen)) > 100
    assert any("none was changed" in note for note in cli("declip floats.wav -o same.wav")["notes"])
