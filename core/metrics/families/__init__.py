"""The built-in metrics, a module for each family. Importing this package registers them."""

from . import (
    accuracies,
    areas,
    calibration,
    comparisons,
    counts,
    fairness,
    losses,
    matrices,
    operating_points,
    ranking,
    rates,
    regression,
)

__all__ = [
    "accuracies",
    "areas",
    "calibration",
    "comparisons",
    "counts",
    "fairness",
    "losses",
    "matrices",
    "operating_points",
    "ranking",
    "rates",
    "regression",
]

_LEFT_OUT = {
    "object detection metrics": (
        "ObjectDetectionPrecisionAtRecall ObjectDetectionRecall ObjectDetectionPrecision ObjectDetectionMaxRecall "
        "ObjectDetectionThresholdAtRecall ObjectDetectionConfusionMatrixPlot COCOAveragePrecision "
        "COCOMeanAveragePrecision COCOAverageRecall COCOMeanAverageRecall"
    ),
    "segmentation metrics": (
        "SemanticSegmentationConfusionMatrix SemanticSegmentationTruePositive SemanticSegmentationFalsePositive "
        "IoU MeanIoU BinaryIoU OneHotIoU OneHotMeanIoU"
    ),
    "set matching metrics": "SetMatchPrecision SetMatchRecall",
    "text generation metrics": "Bleu Rouge",
    "attribution metrics": "MeanAttributions MeanAbsoluteAttributions TotalAttributions TotalAbsoluteAttributions",
    "samplers": "FalsePositiveFeatureSampler FalseNegativeFeatureSampler FixedSizeSample",
    "Keras metrics that take no label and prediction": "Sum MeanTensor MeanMetricWrapper",
}
LEFT_OUT = {name: family for family, names in _LEFT_OUT.items() for name in names.split()}
