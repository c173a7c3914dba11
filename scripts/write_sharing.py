"""Record what shares memory in Paddle. Run it with a Python that has Paddle: `python -m scripts.write_sharing`."""

import json
from pathlib import Path

import paddle

from tests.memory import sharing_cases as cases


def answer(question, *arguments):
    try:
        return question(paddle, *arguments)
    except Exception:
        return "raises"


def main():
    rows = {"paddle": paddle.__version__, "layouts": list(cases.LAYOUTS)}
    for expression in cases.EXPRESSIONS:
        rows[expression] = [answer(cases.sharing, expression, layout) for layout in cases.LAYOUTS]
    rows.update({name: answer(cases.told, name) for name in cases.STORIES})
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(row)}" for key, row in rows.items())
    Path(cases.__file__).with_name("sharing.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
