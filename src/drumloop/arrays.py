"""Names for the array types used throughout, and the runs in an array of flags."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Fields = TypeVar("Fields", covariant=True)


class Records(Protocol[Fields]):
    """A NumPy record array, as a type checker should see it: an index gives a record, and a name gives a column."""

    @overload
    def __getitem__(self, index: int | tuple[int, int], /) -> Fields: ...
    @overload
    def __getitem__(self, part: slice, /) -> "Records[Fields]": ...
    @overload
    def __getitem__(self, name: str, /) -> NDArray[Any]: ...
    def __iter__(self) -> Iterator[Fields]: ...
    def __len__(self) -> int: ...
    def __getattr__(self, name: str, /) -> Any: ...


def runs(flags: Flags) -> list[slice]:
    """The unbroken runs of flagged rows."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
