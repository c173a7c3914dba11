import re
from pathlib import Path

import pytest

from tests.export.records import RECORDS, outcome

PAGE = Path(__file__).parents[2] / "docs" / "exported-ops.md"
LISTED = {
    name: {"onnx": onnx, "paddle": paddle}
    for onnx, paddle, names in re.findall(r"^\| (.*) \| (.*) \| (`.*`) \|$", PAGE.read_text(), re.MULTILINE)
    for name in re.findall(r"`(.*?)`", names)
}


@pytest.mark.parametrize("format", ["onnx", pytest.param("paddle", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", RECORDS)
def test_a_record_is_exported_right_or_refused_as_the_docs_say(name, format):
    assert name in LISTED, "run `make exported-ops`"
    assert outcome(RECORDS[name], format).partition(":")[0] == LISTED[name][format].partition(":")[0]
