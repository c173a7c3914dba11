"""Probability distributions, and transforms of them."""

from dualmode.distribution.bounded import *
from dualmode.distribution.continuous import *
from dualmode.distribution.derived import *
from dualmode.distribution.discrete import *
from dualmode.distribution.distribution import Distribution
from dualmode.distribution.gamma_family import *
from dualmode.distribution.kl import kl_divergence, register_kl
from dualmode.distribution.transform import *
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals(), "transform")
