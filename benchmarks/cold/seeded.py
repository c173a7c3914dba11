"""Weights and data from NumPy, so that both frameworks start from the same numbers."""

import math

import numpy as np


def uniform(rng, *shape, bound=1.0):
    return (rng.random(shape, dtype="float32") - 0.5) * (2 * bound)


def initial_value(rng, shape):
    """He's scale for a convolution and Glorot's for a matrix."""
    variance = 2 / (math.prod(shape[1:]) if len(shape) > 2 else sum(shape))
    return uniform(rng, *shape, bound=math.sqrt(3 * variance))


def seed_weights(model, rng):
    """Replace every parameter that starts at random. The scales of norms start at one in both frameworks."""
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1:
            parameter.set_value(initial_value(rng, parameter.shape))
        elif "bias_ih" in name or "bias_hh" in name:
            parameter.set_value(uniform(rng, *parameter.shape, bound=0.1))
    return model


def random_boxes(rng, count, extent):
    """Rows of left, top, right and bottom, within a square of side `extent`."""
    sizes = rng.uniform(0.08, 0.4, (count, 2)) * extent
    corners = rng.random((count, 2)) * (extent - sizes)
    return np.concatenate([corners, corners + sizes], axis=1).astype("float32")
