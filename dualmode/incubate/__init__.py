"""The fused layers and functions that model code names. They are composed of ordinary ops, which XLA fuses."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.incubate import autograd, nn
from dualmode.incubate.nn.functional import softmax_mask_fuse, softmax_mask_fuse_upper_triangle

_export_gathered(globals(), "autograd", "nn")
