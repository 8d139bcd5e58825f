"""Terms that enter the outlet linearly and are of no interest, so they are solved for rather than searched."""

import numpy as np

from drumloop.arrays import Floats, Ints


class Starts:
    """Removes from transformed columns any multiple of `shapes` in each stretch, and of `shared` in the whole log."""

    def __init__(self, first_row: Ints, shapes: Floats, shared: Floats, weights: Floats) -> None:
        self.weights, self.shapes = weights, shapes * weights
        self.first_rows, edges, sizes = np.unique(first_row, return_index=True, return_counts=True)
        self.stretches = [slice(edge, edge + size) for edge, size in zip(edges, sizes, strict=True)]
        products = np.array([self.shapes[:, own] @ self.shapes[:, own].T for own in self.stretches])
        # A shape that has faded before the first scored row is rounding error, and must not be blown up.
        ridge = 1e-9 * products.diagonal(axis1=1, axis2=2) + 1e-10 * weights.min() ** 2
        self.inverses = np.linalg.inv(products + ridge[:, :, None] * np.eye(len(shapes)))
        self.log_volume = -float(np.linalg.slogdet(self.inverses)[1].sum())
        self.shared = np.zeros((0, len(weights)))
        if len(shared):
            left = self.removed(shared)
            left /= np.linalg.norm(left, axis=1, keepdims=True) + 1e-300
            self.shared = np.linalg.inv(np.linalg.cholesky(left @ left.T + 1e-10 * np.eye(len(left)))) @ left

    def removed(self, columns: Floats) -> Floats:
        """The columns, weighted, less all that these terms can explain."""
        columns = columns * self.weights
        if len(self.shapes):
            for own, amounts in zip(self.stretches, self._per_stretch(columns), strict=True):
                columns[:, own] -= amounts @ self.shapes[:, own]
        if len(self.shared):
            columns -= columns @ self.shared.T @ self.shared
        return columns

    def amounts(self, column: Floats, first: Ints) -> Floats:
        """How much of each shape a column holds ([shape, row]), for rows whose stretches begin at `first`."""
        amounts = np.zeros((len(self.shapes), len(first)))
        amounts[:, self.first_rows] = self._per_stretch(column[None] * self.weights)[:, 0].T
        return amounts[:, first]

    def _per_stretch(self, weighted: Floats) -> Floats:
        """[stretch, column, shape]"""
        matches = np.array([weighted[:, own] @ self.shapes[:, own].T for own in self.stretches])
        return np.asarray(matches @ self.inverses)
