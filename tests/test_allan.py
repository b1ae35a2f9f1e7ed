import argparse

import numpy as np
import pytest

import fusion
import sim
from fusion.allan import allan_deviation
from fusion.cli import allan as command


def at_rest(duration, rate, seed=0, **errors):
    accel = sim.SensorErrors(**{name: 10 * size for name, size in errors.items()})
    return sim.record(sim.Rest(), duration, rate, sim.Imu(sim.SensorErrors(**errors), accel), seed)


def test_a_ramp_has_its_known_deviation():
    t = np.arange(2000) / 100
    result = allan_deviation(fusion.Recording(t, np.outer(t, [1e-3, 0, 0]), np.tile([0, 0, 9.8], (2000, 1))))
    np.testing.assert_allclose(result.gyro[:, 0], 1e-3 * result.tau / np.sqrt(2))
    assert result.accel_terms == (0, 0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_recovers_all_three_terms(seed):
    result = allan_deviation(at_rest(4 * 3600, 10, seed, noise=2e-4, bias_instability=1.5e-4, bias_walk=2e-5))
    for terms, factor in ((result.gyro_terms, 1), (result.accel_terms, 10)):
        assert terms.white == pytest.approx(2e-4 * factor, rel=0.03)
        assert terms.bias_instability == pytest.approx(1.5e-4 * factor, rel=0.15)
        assert terms.bias_walk == pytest.approx(2e-5 * factor, rel=0.25)


def test_the_filters_settings_make_a_round_trip():
    given = fusion.ImuNoise(2e-4, 3e-3, 4e-5, 5e-4)
    found = allan_deviation(sim.record(sim.Rest(), 7200, 20, sim.Imu.assumed_by(given))).noise
    assert (found.gyro, found.accel) == pytest.approx((2e-4, 3e-3), rel=0.02)
    assert (found.gyro_bias_walk, found.accel_bias_walk) == pytest.approx((4e-5, 5e-4), rel=0.2)


def test_a_short_log_overstates_the_walk_and_never_calls_it_zero():
    noise = allan_deviation(at_rest(30, 100, noise=2e-4, bias=1e-2, bias_walk=1e-6)).noise
    assert noise.gyro == pytest.approx(2e-4, rel=0.15)
    assert 1e-6 < noise.gyro_bias_walk < 3e-4
    assert 2e-3 < noise.gyro_bias < 4e-2


def test_short_or_moving_logs_are_refused():
    with pytest.raises(ValueError, match="expected at least"):
        allan_deviation(at_rest(5, 100, noise=1e-4))
    with pytest.raises(ValueError, match="sensor moves near"):
        allan_deviation(sim.walk(30))


def test_the_command_prints_settings_that_run_and_draws(tmp_path, capsys):
    at_rest(60, 100, noise=2e-4).save(tmp_path / "rest.h5")
    parser = argparse.ArgumentParser()
    command.configure(parser)
    command.main(parser.parse_args([str(tmp_path / "rest.h5"), "--plot", str(tmp_path / "allan.png")]))
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("fusion."))
    assert eval(line).accel == pytest.approx(2e-3, rel=0.1)
    assert (tmp_path / "allan.png").read_bytes().startswith(b"\x89PNG")
