import os
import subprocess
import sys

import pytest
from storage_contract import StorageContract

from graphgate.core import storage
from graphgate.core.data.patterns import match
from graphgate.core.errors import InputError


class TestLocalStorage(StorageContract):
    @pytest.fixture
    def root(self, tmp_path):
        return str(tmp_path / "a [root]")


def test_relative_patterns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    storage.write_bytes("a.csv", b"x")
    assert [info.path for info in match("*.csv")] == ["a.csv"]


def test_a_linked_folder_is_read_but_its_target_is_not_removed(tmp_path):
    storage.write_bytes(str(tmp_path / "real/x"), b"x")
    os.symlink(tmp_path / "real", tmp_path / "link")
    assert len(storage.list_files(str(tmp_path))) == 2
    storage.remove(str(tmp_path / "link"))
    assert os.listdir(tmp_path) == ["real"]
    assert (tmp_path / "real/x").exists()


def test_a_link_to_a_folder_above_is_not_followed_in_circles(tmp_path):
    storage.write_bytes(str(tmp_path / "sub/x"), b"x")
    os.symlink(tmp_path, tmp_path / "sub/up")
    assert [info.path for info in storage.list_files(str(tmp_path))] == [str(tmp_path / "sub/x")]


def test_an_unknown_scheme_is_refused():
    with pytest.raises(InputError, match="ftp:// is not supported"):
        storage.exists("ftp://localhost/model")


def test_options_do_not_show_their_secrets():
    assert "hunter2" not in repr(storage.StorageOptions((("s3_secret_access_key", "hunter2"),)))


def test_local_paths_do_not_import_beam(tmp_path):
    script = (
        "import sys; from graphgate.core import artifacts; from graphgate.core.data.patterns import match; match('*');"
        "artifacts.Draft.begin('out', 'Model').commit(); assert 'apache_beam' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
