import pytest

from graphgate.core.errors import InputError
from graphgate.core.models import model_hash
from graphgate.core.models.locating import find_saved_model


def make(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(file.rpartition("/")[2])
    return root


@pytest.mark.parametrize(
    ("folders", "serving", "evaluating"),
    [
        ([""], "", ""),
        (["9", "10", ".graphgate-copy"], "10", "10"),
        (["Format-Serving", "Format-TFMA"], "Format-Serving", "Format-TFMA"),
        (["Format-Serving"], "Format-Serving", "Format-Serving"),
        (
            ["serving_model_dir/export/taxi/7", "eval_model_dir/8"],
            "serving_model_dir/export/taxi/7",
            "eval_model_dir/8",
        ),
    ],
)
def test_the_saved_model_is_found(tmp_path, folders, serving, evaluating):
    root = make(tmp_path / "a [b]*", *(f"./{folder}/saved_model.pb" for folder in folders))
    assert find_saved_model(root) == str(root / serving)
    assert find_saved_model(root, eval_graph=True) == str(root / evaluating)


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ([], "does not exist"),
        (["a/saved_model.pb", "b/saved_model.pb"], "name a folder in it: a, b"),
        (["model.tflite"], "TFLite models are not supported"),
        (["model.h5"], "load the HDF5 file with Keras"),
    ],
)
def test_anything_else_gets_advice(tmp_path, files, problem):
    with pytest.raises(InputError, match=problem):
        find_saved_model(make(tmp_path / "model", *files))


def test_the_hash_follows_the_content_and_not_the_place(tmp_path):
    first = make(tmp_path / "first", "saved_model.pb", "assets/words")
    second = make(tmp_path / "second", "3/saved_model.pb", "3/assets/words")
    assert model_hash(first) == model_hash(second)
    (first / "assets" / "words").write_text("changed")
    assert model_hash(first) != model_hash(second)
