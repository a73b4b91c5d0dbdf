#!/usr/bin/env python3
"""Installs the files that build.py made into empty folders, offline and with no Rust on PATH, and uses them.

Needs npm, the packages in packaging/requirements.txt and, except on Windows, tmux.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"
PATIENCE = 30
HANDSHAKE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "check", "version": "1"}},
}


@dataclass
class Install:
    name: str
    folder: Path
    command: list[str]
    # Signals that do not reach the program when they are sent to the command's process and not to its job.
    swallows: tuple[str, ...] = ()

    @property
    def server(self) -> list[str]:
        return ["--", *self.command, "demo", "--serve"]


def expect(holds: bool, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def find(program: str) -> str:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return shutil.which(program, path=path) or sys.exit(f"error: {program} is not installed")


def run(command: list[str], folder: Path, status: int = 0) -> str:
    ran = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=PATIENCE
    )
    expect(ran.returncode == status, f"{command} exited {ran.returncode}, not {status}:\n{ran.stderr}")
    return ran.stdout


def isolate(scratch: Path) -> None:
    def has_rust(folder: str) -> bool:
        return any(shutil.which(tool, path=folder) for tool in ("cargo", "rustc"))

    os.environ.update(
        PATH=os.pathsep.join(folder for folder in os.get_exec_path() if not has_rust(folder)),
        MCPLOUPE_HOME=str(scratch / "home"),
        UV_CACHE_DIR=str(scratch / "uv-cache"),
        UV_OFFLINE="1",
        UV_PYTHON=sys.executable,
        npm_config_cache=str(scratch / "npm-cache"),
        npm_config_offline="true",
        npm_config_update_notifier="false",
    )


def install(wheel: str, tarballs: list[str], scratch: Path) -> Iterator[Install]:
    def empty(name: str) -> Path:
        (scratch / name).mkdir()
        return scratch / name

    folder = empty("pip")
    scripts = folder / ("Scripts" if IS_WINDOWS else "bin")
    run([sys.executable, "-m", "venv", "."], folder)
    run([str(scripts / "pip"), "install", "--no-index", wheel], folder)
    yield Install("pip", folder, [str(scripts / "mcploupe")])

    yield Install("uvx", empty("uvx"), [find("uvx"), "--from", wheel, "mcploupe"])

    folder = empty("npm")
    run([find("npm"), "install", "--global", "--prefix", str(folder), *tarballs], folder)
    yield Install("npm", folder, [str(folder / ("mcploupe.cmd" if IS_WINDOWS else "bin/mcploupe"))])

    folder = empty("npx")
    run([find("npm"), "install", "--prefix", str(folder), *tarballs], folder)
    # npx does not pass SIGHUP on, and passes SIGINT to a shell, which keeps it if it is dash.
    yield Install("npx", folder, [find("npx"), "mcploupe"], swallows=("SIGINT", "SIGHUP"))


def calls(it: Install) -> None:
    call = [*it.command, "call"]
    answer = run([*call, "get_ticket", "ticket_id=T-1042", *it.server], it.folder)
    expect("Mobile app fails" in answer, f"the call printed {answer!r}")
    run([*call, "get_ticket", "ticket_id=T-9999", *it.server], it.folder, status=1)
    run([*call, "no_such_tool", *it.server], it.folder, status=2)
    run([*call, "get_ticket", "--", sys.executable, "-c", "pass"], it.folder, status=3)


@contextmanager
def proxy(it: Install) -> Iterator[subprocess.Popen[bytes]]:
    """A proxy that has passed a handshake on, and must be gone at the end although its input may still be open."""
    process = subprocess.Popen(
        [*it.command, "proxy", *it.server],
        cwd=it.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    with ThreadPoolExecutor() as reader:
        try:
            process.stdin.write(json.dumps(HANDSHAKE).encode() + b"\n")
            process.stdin.flush()
            answer = reader.submit(process.stdout.readline).result(PATIENCE)
            expect(b'"tickets"' in answer, f"the proxy answered {answer!r}")
            yield process
            reader.submit(process.stdout.read).result(PATIENCE)
        finally:
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE)
            process.kill()


def proxy_ends_with_its_input(it: Install) -> None:
    with proxy(it) as process:
        assert process.stdin
        process.stdin.close()
    expect(process.returncode == 0, f"it exited {process.returncode}")


def proxy_ends_on(number: int, send: Callable[[int, int], None], it: Install) -> None:
    with proxy(it) as process:
        send(process.pid, number)
    # A shell shows both as the same status.
    expect(process.returncode in (128 + number, -number), f"it exited {process.returncode}")


def dashboard(it: Install) -> None:
    tmux = [find("tmux"), "-u", "-f", os.devnull, "-S", str(it.folder / "tmux")]

    def keys(*names: str) -> None:
        run([*tmux, "send-keys", *names], it.folder)

    def see(text: str, *, is_full_screen: bool) -> None:
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = run([*tmux, "capture-pane", "-p", ";", "display-message", "-p", "#{alternate_on}"], it.folder)
            if text in screen and screen.endswith(f"{int(is_full_screen)}\n"):
                return
            expect(time.monotonic() < deadline, f"no {text!r} in:\n{screen}")
            time.sleep(0.1)

    def start() -> None:
        keys(f"clear; {shlex.join([*it.command, 'demo'])}", "Enter")
        see("export_tickets", is_full_screen=True)

    def leave(key: str) -> None:
        keys(key)
        see("prompt>", is_full_screen=False)
        # The line is echoed and read only by a terminal that has been restored.
        keys("echo status=$?", "Enter")
        see("status=0\n", is_full_screen=False)

    shell = ["env", "PS1=prompt>", "HISTFILE=", "bash", "--norc"]
    run([*tmux, "new-session", "-d", "-x", "80", "-y", "24", *shell], it.folder)
    try:
        start()
        run([*tmux, "resize-window", "-x", "160", "-y", "30"], it.folder)
        see("─" * 60, is_full_screen=True)
        keys("C-z")
        see("Stopped", is_full_screen=False)
        keys("clear; fg", "Enter")
        see("export_tickets", is_full_screen=True)
        leave("q")
        start()
        leave("C-c")
    finally:
        run([*tmux, "kill-server"], it.folder)


def checks(it: Install) -> Iterator[tuple[str, Callable[[Install], None]]]:
    yield "a call, and exit statuses 0 to 3", calls
    yield "the proxy", proxy_ends_with_its_input
    if IS_WINDOWS:
        return
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        yield f"{number.name} to the job", partial(proxy_ends_on, number, os.killpg)
        if number.name not in it.swallows:
            yield f"{number.name} to the process", partial(proxy_ends_on, number, os.kill)
    yield "the dashboard: resize, Ctrl-Z, fg, q and Ctrl-C", dashboard


def main() -> None:
    default = Path(__file__).resolve().parent.parent / "target/dist"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=default, help="the built files (default: target/dist)")
    folder = parser.parse_args().folder.resolve()
    wheels, tarballs = ([str(path) for path in folder.glob(f"mcploupe-*.{kind}")] for kind in ("whl", "tgz"))
    if (len(wheels), len(tarballs)) != (1, 2):
        parser.error(f"{folder} must hold one wheel and two npm packages; packaging/build.py makes them")

    passed = failed = 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        isolate(Path(scratch))
        for it in install(wheels[0], tarballs, Path(scratch)):
            for title, check in checks(it):
                try:
                    check(it)
                except (AssertionError, OSError, subprocess.TimeoutExpired) as error:
                    failed += 1
                    print(f"FAILED: {it.name}: {title}: {str(error) or 'no answer or no end in time'}", flush=True)
                else:
                    passed += 1
                    print(f"ok: {it.name}: {title}", flush=True)
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
