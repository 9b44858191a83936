"""A module whose path looks like Keras's own."""

import custom_keras_metrics


class LargestError(custom_keras_metrics.LargestError):
    pass
