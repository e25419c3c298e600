import stat

import pytest

from ml.io.files import OWNER_ONLY_MODE, write_atomically


def test_file_appears_only_after_block(tmp_path):
    path = tmp_path / "directory" / "file"

    with write_atomically(path, mode=OWNER_ONLY_MODE, fsync=True) as file:
        file.write(b"content")
        assert not path.exists()

    assert path.read_bytes() == b"content"
    assert stat.S_IMODE(path.stat().st_mode) == OWNER_ONLY_MODE


def test_failed_write_keeps_old_content_and_leaves_no_temporary_file(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")

    with pytest.raises(TypeError), write_atomically(path) as file:
        file.writelines([b"new", None])

    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]
