"""Compare one-op models that real Paddle saved and ran with what dualmode makes of them.

    python -m scripts.one_op build/one-op --paddle 3.3 .peers/paddle/bin/python --paddle 1.8 PYTHON

What the folder holds already is not recorded again. It fails if a model is answered differently without a word.
"""

from __future__ import annotations

import argparse
import collections
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from dualmode.formats.paddle import file_names, legacy_reader, pir_reader, schema, table
from scripts.one_op import compare
from scripts.one_op.cases import VERSIONS, cases
from scripts.one_op.record import folder_name


def record(version: str, python: str, root: Path) -> None:
    """Some cases crash Paddle, so it is started again for as long as it gets further."""
    command, begun = [python, "-m", "scripts.one_op.record", version, str(root)], -1
    while subprocess.run(command, check=False).returncode:
        if begun == (begun := len(list(root.glob("*")))):
            raise SystemExit(f"{python} cannot record the cases for Paddle {version}.")


def op_types(folder: Path) -> set[str]:
    (file,) = (each for pattern in ("__model__", "*.pdmodel", "*.json") for each in folder.glob(pattern))
    data = file.read_bytes()
    program = (pir_reader if file_names.is_json(data) else legacy_reader).read(data)
    return {op.type if op.type in table.TABLE else op.type.removesuffix("_") for op in program.main.walk()}


def without_call_stacks(file: Path) -> bytes:
    """A protobuf program holds the paths of the code that built it. They are blanked, and its other bytes stay."""
    data = file.read_bytes()
    if file.name in ("__model__", "model.pdmodel"):
        ops = [op for block in schema.program_message().FromString(data).blocks for op in block.ops]
        lines = {line for op in ops for each in op.attrs if each.name == "op_callstack" for line in each.texts}
        for line in lines:
            data = data.replace(line, b" " * len(line)) if b'File "' in line else data
    return data


def sweep(version: str, folders: dict[str, Path]) -> tuple[collections.Counter[str], set[str]]:
    """Print what does not agree. Returns the count of each verdict, and the ops of the models that ran."""
    counts: collections.Counter[str] = collections.Counter()
    covered: set[str] = set()
    for case, folder in folders.items():
        verdict, reason = compare.judge(folder, version)
        counts[verdict] += 1
        if verdict in (compare.REFUSED, compare.LISTED, compare.DIFFERS):
            print(f"{version} {verdict}: {case}\n    {reason}", flush=True)
        elif verdict == compare.AGREES:
            covered |= op_types(folder)
    return counts, covered


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--paddle", nargs=2, action="append", default=[], metavar=("VERSION", "PYTHON"))
    parser.add_argument("-k", default="", metavar="REGEX", help="only the cases in whose `VERSION CASE` this is found")
    parser.add_argument("--keep", type=Path, metavar="ZIP", help="store the chosen cases here, for the tests")
    options = parser.parse_args()
    for version, python in options.paddle:
        record(version, python, options.folder / version)
    chosen = {
        version: {
            case: folder
            for case in cases(version)
            if re.search(options.k, f"{version} {case}")
            and (folder := options.folder / version / folder_name(case)).exists()
        }
        for version in VERSIONS
    }
    if not any(chosen.values()):
        parser.error("No such case is recorded. Name a Paddle with --paddle.")
    results = {version: sweep(version, folders) for version, folders in chosen.items()}
    for version, (counts, _) in results.items():
        print(version, ", ".join(f"{verdict}: {counts[verdict]}" for verdict in compare.VERDICTS))
    if not options.k:
        uncovered = sorted(set(table.TABLE).difference(*(covered for _, covered in results.values())))
        print(f"No agreeing model has {len(uncovered)} of the {len(table.TABLE)} translated names:", *uncovered)
    if options.keep:
        with zipfile.ZipFile(options.keep, "w", zipfile.ZIP_DEFLATED) as archive:
            for folder in (each for folders in chosen.values() for each in folders.values()):
                for file in sorted(folder.iterdir()) if (folder / "results.npz").exists() else ():
                    archive.writestr(file.relative_to(options.folder).as_posix(), without_call_stacks(file))
    return any(counts[compare.DIFFERS] for counts, _ in results.values())


if __name__ == "__main__":
    sys.exit(main())
