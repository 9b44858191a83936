from .loading import load_model as load_model
from .locating import model_hash as model_hash
