"""Training on several devices: data-parallel, sharded or in a pipeline, in one process or many."""

from dualmode.distributed import fleet
from dualmode.distributed.checkpoint import *
from dualmode.distributed.collective import *
from dualmode.distributed.groups import *
from dualmode.distributed.mesh import *
from dualmode.distributed.parallel import *
from dualmode.distributed.processes import spawn
from dualmode.distributed.sharded_batches import *
from dualmode.distributed.sharded_optimizers import *
from dualmode.distributed.sharded_tensors import *
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals(), "fleet")
