"""Custom Keras metrics, whose variables merge in different ways."""

import keras
from keras import ops


class LargestError(keras.metrics.Metric):
    def __init__(self, name="largest", **options):
        super().__init__(name=name, **options)
        self.largest = self.add_weight(name="largest", initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.largest.assign(ops.maximum(self.largest, ops.max(ops.abs(y_true - y_pred))))

    def result(self):
        return self.largest


class Extent(keras.metrics.Metric):
    def __init__(self, scale=1.0):
        super().__init__()
        self.scale = scale
        self.lowest = self.add_weight(name="lowest", initializer=keras.initializers.Constant(float("inf")))
        self.total = self.add_weight(name="total", initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.lowest.assign(ops.minimum(self.lowest, ops.min(y_pred)))
        self.total.assign_add(ops.sum(y_pred * sample_weight))

    def result(self):
        return {"lowest": self.lowest * self.scale, "total": self.total * self.scale}


class Product(keras.metrics.Metric):
    def __init__(self):
        super().__init__()
        self.product = self.add_weight(name="product", initializer="ones")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.product.assign(self.product * ops.prod(y_pred))

    def result(self):
        return self.product


class MergingProduct(Product):
    def merge_state(self, metrics):
        for other in metrics:
            self.product.assign(self.product * other.product)


class OwnError(keras.metrics.MeanSquaredError):
    pass


class Cubic(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return ops.mean(ops.abs(y_true - y_pred) ** 3, axis=-1)
