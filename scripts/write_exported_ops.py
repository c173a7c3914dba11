"""Write docs/exported-ops.md, by exporting each op's test record to both formats and running the result."""

import collections
import contextlib
import io
from pathlib import Path

from tests.export.records import RECORDS, outcome

PAGE = Path(__file__).parent.parent / "docs" / "exported-ops.md"
OPENING = """# Exported ops

<!-- `make exported-ops` writes this page. -->

What becomes of each test record in `tests/ops/records` when it is [exported](deploying.md). A record is an op, a
variant of one, or a function composed of several. "Yes" means that it was written with an open batch where it can
have one, and that the file answered as eager does. "At fixed sizes" means that it was refused with the first input's
batch open, which is often only because the record fixes the other inputs'. The dropouts are recorded in training; in
eval mode they are exported.

Of {total} records, {onnx} go to ONNX and {paddle} to Paddle's format.

| ONNX | Paddle's format | Records |
|---|---|---|
"""


def main():
    groups = collections.defaultdict(list)
    with contextlib.redirect_stdout(io.StringIO()):  # one op prints
        for name, record in sorted(RECORDS.items()):
            groups[outcome(record, "onnx"), outcome(record, "paddle")].append(name)
    written = [sum(len(names) for key, names in groups.items() if "refused" not in key[at]) for at in (0, 1)]
    ordered = sorted(groups.items(), key=lambda item: (str(item[0]).count("refused"), -len(item[1]), item[0]))
    rows = [f"| {onnx} | {paddle} | {' '.join(f'`{name}`' for name in names)} |\n" for (onnx, paddle), names in ordered]
    PAGE.write_text(OPENING.format(total=len(RECORDS), onnx=written[0], paddle=written[1]) + "".join(rows))


if __name__ == "__main__":
    main()
