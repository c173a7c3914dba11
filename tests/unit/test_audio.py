import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft
from scipy.io import wavfile

import dualmode as paddle
from dualmode.audio import features
from dualmode.audio import functional as AF

WAVE = np.random.default_rng(0).uniform(-1, 1, (2, 96)).astype("float32")


@pytest.mark.parametrize(("htk", "mels"), [(False, [0, 7.5, 15, 42]), (True, [0, 607.4459, 999.9855, 2610.986])])
def test_the_mel_scales_pass_through_their_known_points(htk, mels):
    hertz = [0.0, 500.0, 1000.0, 6400.0]
    assert [AF.hz_to_mel(each, htk) for each in hertz] == pytest.approx(mels, rel=1e-5)
    assert [AF.mel_to_hz(each, htk) for each in mels] == pytest.approx(hertz, rel=1e-5)
    assert_allclose(AF.hz_to_mel(paddle.to_tensor(hertz), htk), mels, rtol=1e-5)
    assert_allclose(AF.mel_to_hz(paddle.to_tensor(mels), htk), hertz, rtol=1e-5)


def test_filters_are_triangles_between_mel_frequencies():
    assert_allclose(AF.mel_frequencies(3, 0, 800), [0, 400, 800])
    assert_allclose(AF.fft_frequencies(1600, 8), [0, 200, 400, 600, 800])
    for norm, height in ((None, 1), ("slaney", 1 / 400), (1, 0.5)):
        assert_allclose(AF.compute_fbank_matrix(1600, 8, 1, norm=norm) / height, [[0, 0.5, 1, 0.5, 0]], atol=1e-6)


def test_decibels_have_two_floors():
    powers = paddle.to_tensor([0.0, 1.0, 1000.0])
    assert_allclose(AF.power_to_db(powers, 10, 1e-3, None), [-40, -10, 20], rtol=1e-5)
    assert_allclose(AF.power_to_db(powers, top_db=20), [10, 10, 30], rtol=1e-5)


def test_windows_agree_with_numpy():
    for name, twin in {
        "hann": np.hanning,
        "hamming": np.hamming,
        "blackman": np.blackman,
        "bartlett": np.bartlett,
    }.items():
        assert_allclose(AF.get_window(name, 6, fftbins=False), twin(6), atol=1e-12)
        assert_allclose(getattr(paddle, f"{name}_window")(6), twin(7)[:6], atol=1e-6)
    assert_allclose(paddle.kaiser_window(6, False, 3.0), np.kaiser(6, 3), atol=1e-6)
    with pytest.raises(ValueError, match="its parameters"):
        AF.get_window("gaussian", 6)


def test_features_agree_with_scipy():
    padded = np.pad(WAVE, [(0, 0), (16, 16)], "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 32, -1)[:, ::8] * np.hanning(33)[:32]
    power, x = abs(fft.rfft(frames)).swapaxes(1, 2) ** 2, paddle.to_tensor(WAVE)
    assert_allclose(features.Spectrogram(32, 8)(x) ** 2, power, atol=1e-4)
    decibels = 10 * np.log10(AF.compute_fbank_matrix(4000, 32, 5, 50).numpy() @ power)
    layer = features.MFCC(4000, 3, 32, n_mels=5)
    assert_allclose(layer(x), fft.dct(decibels, axis=1, norm="ortho")[:, :3], atol=1e-3)
    assert_allclose(AF.create_dct(4, 4, None), fft.dct(np.eye(4)), atol=1e-6)
    assert "_log_melspectrogram._melspectrogram._spectrogram.fft_window" in layer.state_dict()


def test_wav_files_agree_with_scipy(tmp_path):
    paddle.audio.save(file := tmp_path / "sound.wav", paddle.to_tensor(2 * WAVE), 8000)
    rate, samples = wavfile.read(file)
    assert_allclose(samples.T / 2**15, (2 * WAVE).clip(-1, 1), atol=1e-4)
    part, found_rate = paddle.audio.load(file, 90, normalize=False, channels_first=False)
    assert (part.tolist(), rate, found_rate) == (samples[90:].tolist(), 8000, 8000)
    assert_allclose(paddle.audio.load(file, 1, 2)[0], samples[1:3].T / 2**15)
    assert (paddle.audio.info(file).num_samples, paddle.audio.info(file).num_channels) == (96, 2)
    wavfile.write(file, 8000, np.zeros(4, "uint8"))
    with pytest.raises(NotImplementedError, match="8 bits"):
        paddle.audio.load(file)
