"""Runs mypy on the source, or on the packages named: `typecheck.py graphgate.core.metrics`.

mypy cannot follow setup.py's mapping, so it runs from a scratch folder in which `graphgate` links to the checkout.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent

packages = sys.argv[1:] or ["graphgate.core", "graphgate.components", "graphgate.pipelines"]
with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "graphgate").symlink_to(CHECKOUT)
    settings = [f"--config-file={CHECKOUT / 'pyproject.toml'}", f"--cache-dir={CHECKOUT / '.mypy_cache'}"]
    command = [sys.executable, "-m", "mypy", *settings, *(f"--package={name}" for name in packages)]
    sys.exit(subprocess.run(command, cwd=scratch, check=False).returncode)
