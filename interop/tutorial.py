"""Follows docs/tutorial.md as a reader would, and holds each command to the output shown under it.

Usage: python tutorial.py MCPLOUPE Python|TypeScript
"""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
BLOCK = re.compile(r"(.*?)^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
ACTIVATE = "[ ! -d shop ] || cd shop\n[ ! -d .venv ] || . .venv/bin/activate\n"
LANGUAGE = sys.argv[2]
SERVER, OTHER = {"Python": ("server.py", "TypeScript"), "TypeScript": ("server.ts", "Python")}[LANGUAGE]
PATIENCE = 60


class Dashboard:
    def __init__(self, command: str) -> None:
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.process = subprocess.Popen(
            ["bash", "-c", f"{ACTIVATE}exec {command}"],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    def press(self, keys: str) -> None:
        os.write(self.terminal, keys.encode())

    def wait_for(self, text: str) -> None:
        drawn = b""
        while text.encode() not in drawn:
            if not select.select([self.terminal], [], [], PATIENCE)[0]:
                self.process.kill()
                sys.exit(f"the dashboard never showed {text!r}:\n{drawn!r}")
            drawn += os.read(self.terminal, 65536)


def squeezed(text: str) -> str:
    return " ".join(re.sub(r"[\d.]+ m?s\b", "", text).split())


def run(commands: str, shown: str | None) -> None:
    """Commands with no output under them must succeed. The others may show a failure."""
    ran = subprocess.run(
        ["bash", "-ec", ACTIVATE + commands], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if shown is None and ran.returncode:
        sys.exit(f"{commands}exited {ran.returncode}:\n{ran.stdout}")
    for part in re.split(r"[…\n]", shown or ""):
        if squeezed(part) not in squeezed(ran.stdout):
            sys.exit(f"{commands}did not print {part!r}:\n{ran.stdout}")


def save(name: str, text: str) -> None:
    path = Path("shop", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def replace(old: str, new: str) -> None:
    source = Path("shop", SERVER).read_text(encoding="utf-8")
    assert old in source, old
    save(SERVER, source.replace(old, new, 1))


def fix_in_dashboard(command: str, lines: str) -> None:
    dashboard = Dashboard(command)
    dashboard.wait_for("mcploupe.toml")
    dashboard.press("\r")
    dashboard.wait_for("check_stock")
    dashboard.press("\raple\r")
    dashboard.wait_for("error")
    replace("    return ", f"{lines}    return ")
    dashboard.wait_for("UNKNOWN_FRUIT")
    dashboard.press("\x03")
    dashboard.process.wait(PATIENCE)


def follow() -> None:
    # A paragraph for the other language goes, with the block under it.
    other = rf"^\*\*{OTHER}:\*\*[^\n]*\n(\n```\w+\n.*?^```$)?"
    page = re.sub(other, "", (DOCS / "tutorial.md").read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    blocks = BLOCK.findall(page)
    for (prose, language, text), (_, next_language, next_text) in zip(blocks, [*blocks[1:], ("", "", "")], strict=True):
        if change := re.search(r"change `(.+?)` to\s`(.+?)`", prose):
            replace(change[1], change[2])
        if workflow := re.search(r"\(ci\.md#.*? to `(.+?)`", prose):
            jobs = BLOCK.findall((DOCS / "ci.md").read_text(encoding="utf-8"))
            save(workflow[1], next(job for _, kind, job in jobs if kind == "yaml"))
        if file := re.search(r"save this as `(.+?)`", prose):
            save(file[1], text)
        elif text == "mcploupe\n":
            fix_in_dashboard(text, next_text)
        elif language == "sh":
            run(text, next_text if next_language == "text" else None)


with tempfile.TemporaryDirectory() as folder:
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve().parent}{os.pathsep}{os.environ['PATH']}"
    os.environ |= {"TERM": "xterm", "MCPLOUPE_HOME": f"{folder}/home"}
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "reader", f"GIT_{role}_EMAIL": "reader@example.test"}
    os.chdir(folder)
    follow()
print(f"ok: the tutorial in {LANGUAGE}, from its first command to its last")
