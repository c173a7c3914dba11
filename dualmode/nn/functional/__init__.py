"""The functions behind the layers."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.nn.functional.activation import *
from dualmode.nn.functional.common import *
from dualmode.nn.functional.conv import *
from dualmode.nn.functional.distance import *
from dualmode.nn.functional.flash_attention import flash_attn_qkvpacked as flash_attn_qkvpacked
from dualmode.nn.functional.flash_attention import scaled_dot_product_attention as scaled_dot_product_attention
from dualmode.nn.functional.loss import *
from dualmode.nn.functional.many_classes import *
from dualmode.nn.functional.margin_loss import *
from dualmode.nn.functional.norm import *
from dualmode.nn.functional.padding import *
from dualmode.nn.functional.pooling import *
from dualmode.nn.functional.rearranging import *
from dualmode.nn.functional.resizing import *
from dualmode.nn.functional.warping import *
from dualmode.tensor import diag_embed as diag_embed
from dualmode.tensor.keywords import equip as _equip

_equip(globals())
_export_gathered(globals())
