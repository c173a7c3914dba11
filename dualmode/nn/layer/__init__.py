"""The built-in layers."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.nn.layer.activation import *
from dualmode.nn.layer.attention import *
from dualmode.nn.layer.cells import *
from dualmode.nn.layer.common import *
from dualmode.nn.layer.container import *
from dualmode.nn.layer.conv import *
from dualmode.nn.layer.layers import *
from dualmode.nn.layer.loss import *
from dualmode.nn.layer.many_classes import *
from dualmode.nn.layer.margin_loss import *
from dualmode.nn.layer.norm import *
from dualmode.nn.layer.padding import *
from dualmode.nn.layer.pooling import *
from dualmode.nn.layer.rearranging import *
from dualmode.nn.layer.resizing import *
from dualmode.nn.layer.rnn import *
from dualmode.nn.layer.spellings import *
from dualmode.nn.layer.transformer import *

_export_gathered(globals())
