"""One live step of each shipped prior, beside its floor: python -m benchmarks.prior_step"""

import time

import numpy as np
from tabulate import tabulate

import learned
import sim
from learned.runtime.stepping.machine import execute

RATE, BLOCK = 200, 20  # Hz, and the samples in a step


def microseconds(work, arguments):
    """The processor time of each call, after a first that may compile."""
    times = []
    for given in arguments:
        began = time.thread_time()
        work(*given)
        times.append(time.thread_time() - began)
    return 1e6 * np.array(times[1:])


def row(name, blocks):
    prior = learned.load(name)
    stream = prior.open()
    for block in blocks[:20]:
        stream.push(*block)
    pushes = microseconds(stream.push, blocks[20:])
    figures = [name, np.median(pushes), np.quantile(pushes, 0.999)]
    if prior.spec.kind == "sequence":
        inputs = [np.zeros((1, 6, prior.stride), np.float32), *prior.initial_state]
        figures.append(np.median(microseconds(prior.engine, [[inputs]] * 1000)))
        if step := prior.compiled_step:
            figures.append(np.median(microseconds(execute, [[*step.program, step.blank.copy()]] * 1000)))
            figures.append(np.median(microseconds(step.program[-1].max, [[]] * 1000)))
    return figures


if __name__ == "__main__":
    walk = sim.walk(300, rate=RATE)
    cuts = range(BLOCK + 1, len(walk), BLOCK)
    blocks = list(zip(*(np.split(one, cuts) for one in (walk.t, walk.gyro, walk.accel)), strict=True))
    headers = [
        "Prior (µs)",
        "Step",
        "99.9%",
        "Network, onnxruntime",
        "Network, compiled",
        "Reading its weights",
    ]
    print(tabulate([row(name, blocks) for name in learned.shipped()], headers, "pipe", ".0f"))
