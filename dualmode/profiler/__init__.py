"""Where the time goes: steps, ops and layers, and what was compiled."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.profiler.compiles import compile_report
from dualmode.profiler.tracing import *

_export_gathered(globals())
