import os
import subprocess
import sys

import pytest

RESPONSE = "from drumloop.models.path import ProcessPath as P; print(P(0.1, 60, 32).response([10] * 19, 5.0)[-1])"


def response(cache):
    environment = os.environ | {"DRUMLOOP_CACHE": str(cache)}
    done = subprocess.run([sys.executable, "-c", RESPONSE], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


def test_a_damaged_or_unwritable_cache_is_compiled_again(tmp_path):
    response(tmp_path)
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    for path, kept in ((index, 0), (code, 1000)):
        path.write_bytes(path.read_bytes()[:kept])
        assert response(tmp_path) == pytest.approx(0.619651, abs=1e-6)
        assert path.stat().st_size > kept
    index.unlink()
    index.mkdir()  # nobody can write a file in its place, not even root
    assert response(tmp_path) == pytest.approx(0.619651, abs=1e-6)
