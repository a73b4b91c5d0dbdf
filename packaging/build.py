#!/usr/bin/env python3
"""Builds this platform's wheel, then npm packages from the very binary that is in the wheel. Publishes nothing.

Needs Python 3.11, Rust, npm and the packages in packaging/requirements.txt.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
NAME, VERSION = CRATE["name"], CRATE["version"]
PROGRAM = f"{NAME}.exe" if sys.platform == "win32" else NAME

# Node's names for systems and processors, and how a wheel's tag spells each.
SYSTEMS = {"linux": "linux", "darwin": "macosx", "win32": "win_"}
PROCESSORS = {"x64": "x86_64|amd64", "arm64": "aarch64|arm64"}


def run(*command: str | Path) -> None:
    # maturin looks for zig through the first Python on PATH, so that must be this one, activated or not.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    program = shutil.which(command[0], path=path)
    if not program:
        sys.exit(f"error: {command[0]} is not installed; docs/install.md says what the build needs")
    if subprocess.run([program, *command[1:]], cwd=ROOT, env=os.environ | {"PATH": path}, stdout=sys.stderr).returncode:
        sys.exit(f"error: {command[0]} failed")


def compile_wheel(out: Path) -> None:
    # zig links against glibc 2.17, whichever this machine has.
    portable = ["--zig", "--compatibility", "manylinux2014"] if sys.platform == "linux" else []
    run("maturin", "build", "--out", out, *portable)


def wrap_in_wheel(binary: Path, scratch: Path, out: Path) -> None:
    """maturin packs only what it compiled, so here it writes just the metadata."""
    tree = scratch / "wheel"
    scripts = tree / f"{NAME}-{VERSION}.data" / "scripts"
    scripts.mkdir(parents=True)
    write_program(scripts / PROGRAM, binary.read_bytes())
    run("maturin", "pep517", "write-dist-info", "--metadata-directory", tree)
    run("wheel", "pack", tree, "--dest-dir", out)


def write_program(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.chmod(0o755)


def program_in(wheel: Path) -> bytes:
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith(f".data/scripts/{PROGRAM}"))
        return archive.read(member)


def node_name(names: dict[str, str], wheel: Path) -> str:
    tag = wheel.stem.rpartition("-")[2]
    for name, spelling in names.items():
        if re.search(spelling, tag):
            return name
    sys.exit(f"error: the npm launcher does not know the platform {tag}")


def pack_npm(folder: Path, manifest: dict[str, object], out: Path) -> None:
    shared = {key: CRATE[key] for key in ("version", "description", "license", "repository") if key in CRATE}
    (folder / "package.json").write_text(json.dumps(manifest | shared, indent=2) + "\n", encoding="utf-8")
    shutil.copy(ROOT / "LICENSE", folder)
    run("npm", "pack", folder, "--offline", "--loglevel", "warn", "--pack-destination", out)


def pack_platform(program: bytes, wheel: Path, scratch: Path, out: Path) -> None:
    system, processor = node_name(SYSTEMS, wheel), node_name(PROCESSORS, wheel)
    folder = scratch / "platform"
    folder.mkdir()
    write_program(folder / PROGRAM, program)
    # preferUnplugged keeps Yarn from leaving the program in a zip file, where it cannot run.
    manifest = {"name": f"{NAME}-{system}-{processor}", "os": [system], "cpu": [processor], "preferUnplugged": True}
    pack_npm(folder, manifest | ({"libc": ["glibc"]} if system == "linux" else {}), out)


def pack_launcher(scratch: Path, out: Path) -> None:
    folder = scratch / "launcher"
    folder.mkdir()
    # Git on Windows may have checked it out with CRLF, which breaks the #! line everywhere else.
    write_program(folder / "launcher.cjs", (ROOT / "packaging/npm/launcher.cjs").read_bytes().replace(b"\r\n", b"\n"))
    shutil.copy(ROOT / "README.md", folder)
    manifest = {
        "name": NAME,
        "keywords": CRATE["keywords"],
        "bin": {NAME: "launcher.cjs"},
        "engines": {"node": ">=20"},
        "optionalDependencies": {f"{NAME}-{system}-{cpu}": VERSION for system in SYSTEMS for cpu in PROCESSORS},
    }
    pack_npm(folder, manifest, out)


def refuse_if_large(size: int, limit: float | None) -> None:
    if limit is not None and size > limit * 1e6:
        sys.exit(f"error: the binary has {size:,} bytes, over the limit of {limit:g} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="pack this binary, built on this machine, instead of compiling")
    parser.add_argument("--max-size", type=float, metavar="MB", help="refuse a larger binary")
    parser.add_argument("--out", type=Path, default=ROOT / "target/dist", help="the folder (default: target/dist)")
    options = parser.parse_args()
    if options.binary and not options.binary.is_file():
        parser.error(f"--binary: {options.binary} is not a file")

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        built = scratch / "built"
        built.mkdir()
        if options.binary:
            wrap_in_wheel(options.binary, scratch, built)
        else:
            compile_wheel(built)
        (wheel,) = built.glob("*.whl")
        program = program_in(wheel)
        refuse_if_large(len(program), options.max_size)
        pack_platform(program, wheel, scratch, built)
        pack_launcher(scratch, built)

        options.out.mkdir(parents=True, exist_ok=True)
        # An earlier wheel may have another tag, and would then stay beside npm packages of a different binary.
        for pattern in (f"{NAME}-*.whl", f"{NAME}-*.tgz"):
            for earlier in options.out.glob(pattern):
                earlier.unlink()
        for package in sorted(built.iterdir()):
            print(shutil.copy(package, options.out))
        print(f"the binary has {len(program) / 1e6:.1f} MB", file=sys.stderr)


if __name__ == "__main__":
    main()
