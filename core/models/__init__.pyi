from .loading import LoadedModel as LoadedModel
from .loading import load_model as load_model
from .locating import find_saved_model as find_saved_model
from .locating import model_hash as model_hash
