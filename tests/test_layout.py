import ast
import filecmp
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent


def imports_of(path):
    package = ".".join(["graphgate", *path.relative_to(CHECKOUT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [("core", ("graphgate.components", "graphgate.pipelines")), ("components", ("graphgate.pipelines",))],
)
def test_imports_point_one_way(layer, forbidden):
    imports = [(path, name) for path in (CHECKOUT / layer).rglob("*.py") for name in imports_of(path)]
    assert any(name.startswith("graphgate.core") for _, name in imports)
    assert [(str(path), name) for path, name in imports if name.startswith(forbidden)] == []


def test_the_packages_of_core_import_only_those_listed_above_them_in_the_manual():
    table = (CHECKOUT / "docs" / "architecture.md").read_text().partition("| In `core/` |")[2].partition("\n\n")[0]
    order = re.findall(r"`(\w+)(?:/|\.py)`", table)
    assert sorted(order) == sorted(path.stem for path in (CHECKOUT / "core").glob("[a-z]*") if path.name != "py.typed")
    upward = {
        (own, other)
        for path in (CHECKOUT / "core").rglob("[a-z]*.py")
        for own in [path.relative_to(CHECKOUT / "core").parts[0].removesuffix(".py")]
        for other in re.findall(r"graphgate\.core\.(\w+)", " ".join(imports_of(path)))
        if order.index(other) > order.index(own)
    }
    assert upward == {("storage", "object_stores")}  # its back ends, which it imports on first use


@pytest.mark.parametrize("package", ["components", "core.graph", "core.models", "core.results.report", "pipelines.dag"])
def test_every_public_name_is_in_the_manual(package):
    manual = " ".join(page.read_text() for page in (CHECKOUT / "docs").glob("*.md"))
    names = import_module(f"graphgate.{package}").__all__
    assert names
    assert [name for name in names if not re.search(rf"[`\s.]{name}\b", manual)] == []


def test_core_uses_beam_for_storage_alone():
    users = {
        path.parent.name for path in (CHECKOUT / "core").rglob("*.py") if "apache_beam" in " ".join(imports_of(path))
    }
    assert users == {"object_stores"}


def test_generated_code_is_in_step_with_the_proto_files(tmp_path):
    subprocess.run([sys.executable, CHECKOUT / "scripts" / "generate_protos.py", tmp_path], check=True)
    fresh = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*_pb2.py*"))
    committed = [path for ending in ("py", "pyi") for path in CHECKOUT.glob(f"core/**/*_pb2.{ending}")]
    assert fresh == sorted(str(path.relative_to(CHECKOUT)) for path in committed)
    assert filecmp.cmpfiles(CHECKOUT, tmp_path, fresh, shallow=False)[0] == fresh, "run `make protos`"
