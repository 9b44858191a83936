"""Packs the running graphgate as a wheel.

An installation from a wheel or a git URL has no sources to build from, and a build would need the network. But the
package is pure Python, so its files and its metadata are all that a wheel needs.
"""

import base64
import csv
import hashlib
import importlib.metadata
import importlib.util
import io
import zipfile
from pathlib import Path

_LAYERS = ("core", "components", "pipelines")
_PACKAGE_DATA = (".py", ".pyi", ".typed", ".proto", ".html", ".css", ".js", ".md")


def package_files() -> dict[str, Path]:
    """The files of the running package, by their names in a wheel."""
    files = {}
    for layer in _LAYERS:
        spec = importlib.util.find_spec(f"graphgate.{layer}")
        assert spec and spec.origin
        root = Path(spec.origin).parent
        for path in sorted(root.rglob("*")):
            if path.suffix in _PACKAGE_DATA and path.is_file():
                files[f"graphgate/{layer}/{path.relative_to(root).as_posix()}"] = path
    return files


def write_wheel(folder: str) -> Path:
    installed = importlib.metadata.distribution("graphgate")
    info = f"graphgate-{installed.version}.dist-info"
    contents = {name: path.read_bytes() for name, path in package_files().items()}
    contents[f"{info}/METADATA"] = _metadata(installed).encode()
    contents[f"{info}/entry_points.txt"] = (installed.read_text("entry_points.txt") or "").encode()
    contents[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: graphgate\nRoot-Is-Purelib: true\nTag: py3-none-any\n"

    record = io.StringIO()
    rows = [(name, f"sha256={_digest(content)}", len(content)) for name, content in contents.items()]
    csv.writer(record).writerows([*rows, (f"{info}/RECORD", "", "")])
    contents[f"{info}/RECORD"] = record.getvalue().encode()

    path = Path(folder, f"graphgate-{installed.version}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in contents.items():
            wheel.writestr(name, content)
    return path


def _metadata(installed: importlib.metadata.Distribution) -> str:
    lines = ["Metadata-Version: 2.1", "Name: graphgate", f"Version: {installed.version}"]
    lines += [f"Requires-Dist: {needed}" for needed in installed.requires or () if "extra ==" not in needed]
    return "\n".join(lines) + "\n"


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
