"""Half precision for Programs."""

from dualmode.fluid.contrib.mixed_precision import decorator, fp16_lists, fp16_utils
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.static.amp import *

_export_gathered(globals())
