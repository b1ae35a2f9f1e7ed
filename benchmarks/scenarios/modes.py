"""Three ways to run the filter. Each returns its estimate at the given samples, and sees no truth."""

from functools import partial

from scipy.spatial.transform import Rotation

import fusion


def batch(case, samples, smooth):
    imu = fusion.Recording(case.recording.t, case.recording.gyro, case.recording.accel)
    return fusion.EKF(case.prior, origin=case.origin, platform=case.platform).run(
        imu, case.measurements, smooth=smooth
    )[samples]


def live(case, samples):
    ekf, imu, wanted, states = (
        fusion.EKF(case.prior, origin=case.origin, platform=case.platform),
        case.recording,
        set(samples.tolist()),
        [],
    )
    arrivals = [
        (t + case.delay, series[row])
        for series in case.measurements
        for row, t in enumerate(series.t.tolist())
    ]
    waiting = sorted(arrivals, key=lambda arrival: arrival[0])[::-1]
    for row, (t, gyro, accel) in enumerate(zip(imu.t.tolist(), imu.gyro, imu.accel, strict=True)):
        ekf.predict(t, gyro, accel)
        while waiting and waiting[-1][0] <= t:
            ekf.update(waiting.pop()[1])
        if row in wanted:
            states.append(ekf.state)
    track = fusion.Trajectory(
        imu.t[samples],
        [state.position for state in states],
        attitude=Rotation.concatenate([state.attitude for state in states]),
        position_cov=[state.cov("position") for state in states],
    )
    track.origin = states[-1].origin
    return track


MODES = {"filtered": partial(batch, smooth=False), "smoothed": partial(batch, smooth=True), "live": live}
