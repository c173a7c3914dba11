"""Learning-rate schedulers. An optimizer reads its scheduler; the training loop calls the scheduler's `step()`."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.optimizer.lr.adaptive import *
from dualmode.optimizer.lr.cycles import *
from dualmode.optimizer.lr.decays import *
from dualmode.optimizer.lr.scheduler import *

_export_gathered(globals())
