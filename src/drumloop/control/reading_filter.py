"""The first-order filter on a PID's measurement."""

from typing import NamedTuple

import numpy as np

from drumloop.arrays import Floats
from drumloop.engine import block


@block
class ReadingFilter(NamedTuple):
    pole: float  # per period; 0 for no filter
    output: Floats

    def filtered(self, reading: float, restart: bool) -> float:
        value: float = reading if restart else reading + self.pole * (self.output[0] - reading)
        self.output[0] = value
        return value


def build_reading_filter(pole: float) -> ReadingFilter:
    return ReadingFilter(pole, np.zeros(1))
