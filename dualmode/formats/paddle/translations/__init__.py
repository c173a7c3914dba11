"""The translations, by area. Importing this package fills `table.TABLE`."""

from dualmode.formats.paddle.translations import (
    activations,
    arithmetic,
    attention,
    creation,
    detection,
    fused,
    images,
    indexing,
    layers,
    lists,
    quantisation,
    reductions,
    regions,
    sequences,
    shaping,
)
