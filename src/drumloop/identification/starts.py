"""Terms that enter the outlet linearly and are of no interest, so they are solved for rather than searched."""

import numpy as np

from drumloop.arrays import Floats, Ints


class Starts:
    """Removes from transformed columns any multiple of `shapes` in each stretch, and of `shared` in the whole log."""

    def __init__(self, first_row: Ints, shapes: Floats, shared: Floats, weights: Floats) -> None:
        self.weights, self.shapes = weights, shapes * weights
        self.first_rows, self.edges, self.sizes = np.unique(first_row, return_index=True, return_counts=True)
        products = np.add.reduceat(self.shapes[:, None] * self.shapes, self.edges, axis=2).transpose(2, 0, 1)
        # A shape that has faded before the first scored row is rounding error, and must not be blown up.
        ridge = 1e-9 * products.diagonal(axis1=1, axis2=2) + 1e-10 * weights.min() ** 2
        self.inverses = np.linalg.inv(products + ridge[:, :, None] * np.eye(len(shapes)))
        self.log_volume = -float(np.linalg.slogdet(self.inverses)[1].sum())
        self.shared = np.zeros((0, len(weights)))
        if len(shared):
            self.shared = np.linalg.qr(self.removed(shared).T)[0].T

    def removed(self, columns: Floats) -> Floats:
        """The columns, weighted, less all that these terms can explain."""
        columns = columns * self.weights
        if len(self.shapes):
            for shape, amount in zip(self.shapes, self._per_stretch(columns), strict=True):
                columns -= shape * np.repeat(amount, self.sizes, axis=1)
        if len(self.shared):
            columns -= columns @ self.shared.T @ self.shared
        return columns

    def amounts(self, column: Floats, first: Ints) -> Floats:
        """How much of each shape a column holds ([shape, row]), for rows whose stretches begin at `first`."""
        amounts = np.zeros((len(self.shapes), len(first)))
        amounts[:, self.first_rows] = self._per_stretch(column[None] * self.weights)[:, 0]
        return amounts[:, first]

    def _per_stretch(self, weighted: Floats) -> Floats:
        """[shape, column, stretch]"""
        matches = np.array([np.add.reduceat(weighted * shape, self.edges, axis=1) for shape in self.shapes])
        return np.asarray(np.einsum("sij,jcs->ics", self.inverses, matches))
