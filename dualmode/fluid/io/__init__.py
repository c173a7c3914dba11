"""Saving, loading and reading data."""

from dualmode.fluid.io.inference import *
from dualmode.fluid.io.variables import *
from dualmode.fluid.reader import DataLoader, PyReader
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.reader import batch, buffered, cache, chain, compose, firstn, map_readers, shuffle, xmap_readers
from dualmode.static import load, load_program_state, set_program_state

_export_gathered(globals())
