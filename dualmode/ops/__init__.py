"""The op registry and its kernels, which are pure JAX and never see a Tensor. Internal."""

import importlib
import pkgutil

# A loaded file may name any op, so importing the registry brings every kernel with it.
for _module in pkgutil.iter_modules(__path__):
    if not _module.ispkg:  # `tuned` waits until a form is asked for
        importlib.import_module(f"{__name__}.{_module.name}")
