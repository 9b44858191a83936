from .transforms import CheckExamples as CheckExamples
from .validator import Validator as Validator
