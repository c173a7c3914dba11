"""What library code asks of `paddle.framework`. The names that live elsewhere are listed in `compat/paths.py`."""

from dualmode.foundation.dtypes import public_dtype as convert_np_dtype_to_dtype_
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.foundation.places import default_place as _current_expected_place
from dualmode.framework import core, tensor_members
from dualmode.framework.modes import *

_export_gathered(globals(), "core")
