"""Keeping compiled code between runs. A cache that is damaged or cannot be written only costs the time to compile."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from drumloop.storage import cache_folder

_CALLED = {"simulation": ("control",), "whatif": ("control", "simulation")}  # the blocks that a package's loop closes


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def attach_cache(dispatcher: Any) -> None:
    folder = _kernel_folder(dispatcher.py_func.__module__)
    if folder is None:
        return
    users_own = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        kept = _ForgivingCache(dispatcher.py_func)
    except RuntimeError:  # numba found nowhere to write
        return
    finally:
        numba.config.CACHE_DIR = users_own
    # Where it cannot write there, numba falls back on folders that would keep stale code.
    if Path(kept.cache_path).is_relative_to(folder):
        dispatcher._cache = kept


@cache
def _kernel_folder(module: str) -> Path | None:
    """numba misses an edit to a callee in another file, so the cache is keyed on every source a kernel can reach."""
    package, layer = Path(__file__).parent, module.removeprefix("drumloop.").partition(".")[0]
    digest = hashlib.sha256((package / "engine.py").read_bytes())
    for name in sorted({"models", layer, *_CALLED.get(layer, ())}):
        for path in sorted((package / name).rglob("*.py")):
            if b"drumloop.engine import" in (source := path.read_bytes()) or path.name == "status.py":
                digest.update(source)
    return cache_folder("kernels", digest.hexdigest()[:16])
