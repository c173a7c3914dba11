"""`python -m dualmode`."""

import os
import sys

from dualmode.cli import main

if __name__ == "__main__":
    # `-m` puts the working folder first, where its files would hide packages that `python SCRIPT` finds.
    if sys.path[0] == os.getcwd():
        sys.path.append(sys.path.pop(0))
    raise SystemExit(main())
