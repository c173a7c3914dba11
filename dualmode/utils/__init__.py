"""Small tools."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.utils import unique_name
from dualmode.utils.nests import *
from dualmode.utils.requirements import *

_export_gathered(globals(), "unique_name")
