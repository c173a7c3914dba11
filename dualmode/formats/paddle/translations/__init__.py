"""The translations, by area. Importing this package fills `table.TABLE`."""

from dualmode.formats.paddle.translations import (
    activations,
    arithmetic,
    creation,
    detection,
    images,
    indexing,
    layers,
    lists,
    reductions,
    shaping,
)
