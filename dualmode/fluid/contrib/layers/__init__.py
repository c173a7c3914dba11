"""Additions to `fluid.layers`."""

from dualmode.fluid.contrib.layers.detection import *
from dualmode.fluid.contrib.layers.recommendation import *
from dualmode.fluid.contrib.layers.rnn_impl import *
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals())
