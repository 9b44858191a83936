"""Writes the Python code and type stubs of every .proto file under core/, into the checkout or the folder given."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent

destination = Path(sys.argv[1]) if sys.argv[1:] else CHECKOUT
with tempfile.TemporaryDirectory() as scratch:
    # Compiled as graphgate/core/..., which is the path by which the generated modules import each other.
    sources = [Path("graphgate") / path.relative_to(CHECKOUT) for path in sorted(CHECKOUT.glob("core/**/*.proto"))]
    Path(scratch, "graphgate").symlink_to(CHECKOUT)
    generated = Path(scratch, "generated")
    generated.mkdir()
    plugin = Path(sys.executable).with_name("protoc-gen-mypy")
    options = ["-I.", f"--plugin={plugin}", f"--python_out={generated}", f"--mypy_out=quiet:{generated}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *sources], cwd=scratch, check=True)
    shutil.copytree(generated / "graphgate", destination, dirs_exist_ok=True, copy_function=shutil.copyfile)
