"""Data-parallel training in several processes, on one host or many."""

from dualmode.distributed import fleet
from dualmode.distributed.collective import *
from dualmode.distributed.groups import *
from dualmode.distributed.parallel import *
from dualmode.distributed.processes import spawn
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals(), "fleet")
