from .exporter import Exporter as Exporter
from .transforms import ExportModel as ExportModel
