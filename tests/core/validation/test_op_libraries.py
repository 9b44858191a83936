import pytest

from graphgate.core.errors import InputError
from graphgate.core.validation.op_libraries import libraries_of


def test_only_libraries_that_define_ops_are_taken(tmp_path, monkeypatch):
    package = tmp_path / "some_ops"
    (package / "ops").mkdir(parents=True)
    (package / "__init__.py").write_text("raise RuntimeError('it must not be imported')")
    (package / "ops" / "_tokenize.so").write_bytes(b"_ZN10tensorflow12OpDefBuilder")
    (package / "extension.so").write_bytes(b"_ZN10tensorflow12OpDefBuilder PyInit_extension")
    (package / "unicode.so").write_bytes(b"tables")
    monkeypatch.syspath_prepend(tmp_path)
    assert libraries_of("some_ops") == [str(package / "ops" / "_tokenize.so")]


@pytest.mark.parametrize(("module", "said"), [("json", "--op-library"), ("nowhere.inside", "not installed")])
def test_a_module_without_ops_is_an_input_error(module, said):
    with pytest.raises(InputError, match=said):
        libraries_of(module)
