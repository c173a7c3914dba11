"""The functions of `fluid.layers`."""

from dualmode.fluid.layers.activations import *
from dualmode.fluid.layers.callbacks import *
from dualmode.fluid.layers.cells import *
from dualmode.fluid.layers.control_flow import *
from dualmode.fluid.layers.convolution import *
from dualmode.fluid.layers.decoding import *
from dualmode.fluid.layers.detection import *
from dualmode.fluid.layers.distributions import *
from dualmode.fluid.layers.dynamic_rnn import *
from dualmode.fluid.layers.elementwise import *
from dualmode.fluid.layers.gathering import *
from dualmode.fluid.layers.images import *
from dualmode.fluid.layers.io import *
from dualmode.fluid.layers.labelling import *
from dualmode.fluid.layers.learning_rate_scheduler import *
from dualmode.fluid.layers.loss import *
from dualmode.fluid.layers.many_classes import *
from dualmode.fluid.layers.metric_op import *
from dualmode.fluid.layers.nn import *
from dualmode.fluid.layers.products import *
from dualmode.fluid.layers.proposals import *
from dualmode.fluid.layers.readers import *
from dualmode.fluid.layers.recurrent_blocks import *
from dualmode.fluid.layers.reductions import *
from dualmode.fluid.layers.sampling import *
from dualmode.fluid.layers.sequence_lod import *
from dualmode.fluid.layers.shaping import *
from dualmode.fluid.layers.ssd import *
from dualmode.fluid.layers.steps import *
from dualmode.fluid.layers.targets import *
from dualmode.fluid.layers.tensor import *
from dualmode.fluid.layers.warped_regions import *
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals())
