"""Pastes the code that `cost` prints into a server, and checks the saving and that valid calls still work.

Usage: python judge.py MCPLOUPE PROGRAM SERVER_FILE [ARGUMENT]...
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

LEAST_SHARE = 0.8
# In the order in which `cost` counts them: a saving, the text that its code replaces, and what stands there then.
EDITS = {
    ".py": [
        ("generated titles", "asyncio.run", "{code}\nasyncio.run"),
        ("null for", "note: str | None = None", "{code}"),
        ("$defs used once", "to: Address", "{code}"),
        ("Returns and Raises", "@server.tool()\ndef send_parcel", "{code}\ndef send_parcel"),
    ],
    ".js": [
        ("$schema", "z.object(shape)", "{code}"),
        ("null for", "z.string().nullable().default(null)", "{code}"),
        ("bounds of", "z.number().int()", "{code}"),
        ("patterns beside", "z.iso.date()", "{code}"),
    ],
}


def code_of(saving: dict[str, Any]) -> str:
    return str(saving["fix"].split("`")[-2])


def titles_in(report: dict[str, Any]) -> dict[str, Any] | None:
    return next((it for it in report["savings"] if it["subject"].startswith("generated titles")), None)


mcploupe, program, original, *arguments = sys.argv[1:]
source, suffix = Path(original).read_text(), Path(original).suffix
# Node looks for packages from the file's folder.
with tempfile.NamedTemporaryFile(suffix=suffix, dir=Path(original).parent) as file:

    def run(*words: str) -> str:
        Path(file.name).write_text(source)
        command = [mcploupe, *words, "--", program, file.name, *arguments]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    first = before = json.loads(run("cost", "--json"))
    for subject, old, new in EDITS[suffix]:
        saving = next((it for it in first["savings"] if it["subject"].startswith(subject)), None)
        if saving is None:
            assert subject == "generated titles", f"no saving for {subject}"  # The Python SDK 2 writes none.
            continue
        code = code_of(saving)
        assert old in source, old
        source = source.replace(old, new.format(code=code))
        # The same recipe, under the other optional argument's name.
        if code.startswith("note:"):
            source = source.replace("due: str | None = None", code.replace("note:", "due:"))
        after = json.loads(run("cost", "--json"))
        if titles := titles_in(after):
            source = source.replace("asyncio.run", f"{code_of(titles)}\nasyncio.run")
            after = json.loads(run("cost", "--json"))
        saved = before["tools_total"] - after["tools_total"]
        assert saved >= LEAST_SHARE * saving["tokens"], f"{subject}: {saved} tokens saved of {saving['tokens']}"
        run("test", str(Path(__file__).with_name("calls.toml")))
        before = after
