"""Runs real hosts through `hosts --run` on each case, and fails where mcploupe's model of a host differs.

Usage: python judge.py MCPLOUPE [CASE]...
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import CASES, HELD_OUT, Json

HOSTS = 3


def run(mcploupe: str, case: Json) -> list[Json]:
    """The row of each host that ran."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(case, file)
        file.flush()
        server = [sys.executable, str(Path(__file__).with_name("serve.py")), file.name]
        ran = subprocess.run([mcploupe, "hosts", "--run", "--json", "--", *server], capture_output=True, check=False)
    rows = [row for row in json.loads(ran.stdout)["hosts"] if row["basis"] == "ran"]
    assert len(rows) == HOSTS, ran.stderr
    return rows


def judge(mcploupe: str, title: str, cases: dict[str, Json]) -> bool:
    agreed = total = 0
    for name, case in cases.items():
        tools = [tool["name"] for tool in case["tools"]]
        for row in run(mcploupe, case):
            wrong = [row["why"]] if row["verdict"] == "cannot-tell" else row["differences"]
            total += len(tools)
            # A difference that names no tool is about the whole server, so it counts against each tool.
            if all(any(difference.startswith(f"{tool} ") for tool in tools) for difference in wrong):
                agreed += len(tools) - len(wrong)
            for difference in wrong:
                real = [tool for tool in row["tools"] if difference.startswith(f"{tool['name']} ")]
                print(f"{name}, {row['host']} {row['version']}: {difference}; it got {json.dumps(real)[:600]}")
    print(f"{'ok' if agreed == total else 'FAILED'}: the models agree on {agreed} of {total} tools of {title}")
    return agreed == total


def main(mcploupe: str, *chosen: str) -> bool:
    groups = {"the first cases": CASES, "the held-out cases": HELD_OUT}
    verdicts = [
        judge(mcploupe, title, {name: case for name, case in cases.items() if name in chosen or not chosen})
        for title, cases in groups.items()
    ]
    return all(verdicts)


sys.exit(not main(*sys.argv[1:]))
