"""Any model's folder, in a place where TensorFlow can read it."""

import atexit
import functools
import os
import re
import shutil
import tempfile
import threading
import uuid

from ..storage import FileInfo, absolute, copy_folder, is_remote, list_files

_MISREAD_BY_TENSORFLOW = re.compile(r"[*?\[\\]")
_local_folders: dict[tuple[str, tuple[FileInfo, ...]], str] = {}
_local_folders_lock = threading.Lock()


def local_folder(path: str) -> str:
    """A local folder with this content, under a name that TensorFlow reads rightly. It lasts as long as the process.

    TensorFlow has no s3://, and its checkpoint reader takes a name for a pattern.
    """
    path = absolute(path)
    if not is_remote(path) and not _MISREAD_BY_TENSORFLOW.search(path):
        return path
    files = tuple(list_files(path)) if is_remote(path) else ()
    if is_remote(path) and not files:
        raise FileNotFoundError(path)
    with _local_folders_lock:
        if (path, files) not in _local_folders:
            local = os.path.join(_scratch_folder(), uuid.uuid4().hex)
            if is_remote(path):
                copy_folder(path, local)
            else:
                os.symlink(path, local)
            _local_folders[path, files] = local
        return _local_folders[path, files]


@functools.cache
def _scratch_folder() -> str:
    folder = tempfile.mkdtemp(prefix="graphgate-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
