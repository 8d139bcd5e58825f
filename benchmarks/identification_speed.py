"""A FOPDT fit against multi-start scipy, one thread each: `python benchmarks/identification_speed.py`."""

import time

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import drumloop
from drumloop.identification.dataset import Dataset
from drumloop.identification.paths import fit_first_order
from drumloop.identification.rows import Stretch

STARTS = 20


def response(parameters, valve):
    """Exact for a held input at 1 s, with a fractional delay."""
    gain, lag, delay, offset = parameters
    whole, part = divmod(delay, 1)
    pole, newer = np.exp(-1 / lag), np.exp(-(1 - part) / lag)
    shifted = np.append(np.zeros(int(whole) + 1), valve - valve[0])[: len(valve)]
    return offset + gain * lfilter([1 - newer, newer - pole], [1, -pole], shifted)


def peer_fit(valve, outlet, random):
    longest, gain = len(valve) / 6, np.ptp(outlet) / np.ptp(valve)
    fits = [
        least_squares(
            lambda parameters: response(parameters, valve) - outlet,
            [gain, *random.uniform(1, longest, 2), outlet[0]],
            bounds=([-np.inf, 0.05, 0, -np.inf], [np.inf, np.inf, 3 * longest, np.inf]),
            x_scale="jac",
        )
        for _ in range(STARTS)
    ]
    return float(np.sqrt(2 * min(fit.cost for fit in fits) / len(valve)))


def fopdt_fit(tests: int = 10) -> dict[str, float]:
    """CPU seconds per step test of 900 samples, and the mean free-run RMSE reached."""
    random, rows = np.random.default_rng(0), []
    with threadpool_limits(1):
        for _ in range(tests + 1):
            valve = np.repeat(np.append(50, random.uniform(40, 60, 9)), 90)
            outlet = response([*random.uniform([0.08, 16, 25], [0.12, 26, 45]), 19], valve) + random.normal(
                0, 0.05, 900
            )
            start = time.process_time()
            theirs, middle = peer_fit(valve, outlet, random), time.process_time()
            log = Dataset(("valve",), [Stretch(valve[None], outlet)], 1.0).all_rows("A", 1, lead_in=True)
            ours = log.rms(fit_first_order(log, len(log) / 2, np.zeros(len(log), dtype=bool), white=True).residual)
            end = time.process_time()
            drumloop.identify({"valve": valve, "outlet_moist": outlet}, dt=1)
            rows.append((middle - start, end - middle, time.process_time() - end, theirs, ours))
    keys = ("peer_seconds", "product_seconds", "whole_identify_seconds", "peer_rmse", "product_rmse")
    return dict(zip(keys, np.mean(rows[1:], axis=0).tolist(), strict=True))  # the first loads compiled code


if __name__ == "__main__":
    figures = fopdt_fit()
    print(figures, f"{figures['peer_seconds'] / figures['product_seconds']:.1f}x")
