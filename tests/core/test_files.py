import errno

import numpy as np
import pytest

from halfseen import InputError
from halfseen.core.files import replacing
from halfseen.core.storage import load_model, save_model


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(raised), replacing(path) as scratch:
        scratch.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_newer_damaged_and_other_models_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    save_model(path, "toy", 2, {"a": np.float32(1)}, {"x": np.arange(3)})
    assert load_model(path, "toy", 2).meta == {"a": 1}
    with pytest.raises(InputError, match="Upgrade"):
        load_model(path, "toy", 1)
    with pytest.raises(InputError, match="holds a toy"):
        load_model(path, "other", 2)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        load_model(path, "toy", 2)
