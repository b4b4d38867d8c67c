"""Runs commands, and the steps in Bash that came with the change."""
import subprocess
from pathlib import Path

STEPS = Path(__file__).with_name("steps.sh")


class Broken(Exception):
    """Why the change cannot stay, in words for the user."""


def call(*words, check=True, timeout=120):
    """What the command printed."""
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              encoding="utf-8", errors="replace", timeout=timeout)
    except subprocess.TimeoutExpired:
        raise Broken(f"{words[0]} did not end within {timeout} s") from None
    if check and done.returncode:
        raise Broken("\n".join(done.stdout.strip().splitlines()[-8:]) or f"{words[0]} ended with {done.returncode}")
    return done.stdout


def steps(script, before="", around=(), **how):
    """A script may hold secrets, so it is no argument, which any user could read."""
    path = Path("/run/davit/change-script")
    path.touch(0o600)
    path.write_text(f"set -Eeuo pipefail\n{before}\nsource /etc/davit/settings\nsource {STEPS}\n{script}\n")
    try:
        return call(*around, "bash", str(path), **how)
    finally:
        path.unlink()
