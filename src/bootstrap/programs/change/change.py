"""Usage: change.py start|wait|confirm|undo ID, or change.py run

Tries a change of this machine, and undoes it unless Davit confirms it in time. `start` reads the change as JSON, and
leaves `run` to a unit. The others print how it stands: running, waiting, undoing, confirmed, undone, or busy while
an earlier change is being undone.
"""
import contextlib
import fcntl
import json
import os
import shutil
import sys
from pathlib import Path

import components
import disk
from components import Restarts, manifest, wait_for
from difference import difference, trust_store
from shell import Broken, call, steps

HERE = Path(__file__).parent
CHANGE, STATUS, VERDICT, JOURNAL = (HERE / name for name in ["change.json", "status.json", "verdict", "journal.json"])
UNIT = "davit-change.service"
UNIT_FILES = [f"/etc/systemd/system/{UNIT}", f"/etc/systemd/system/multi-user.target.wants/{UNIT}"]
KUBEADM = "/run/davit/change.yaml"
RENEWAL = "davit-renew-certificates"
ENDED = ["confirmed", "undone"]


def status():
    return disk.load(STATUS, {"state": "undone"})


def report(**news):
    disk.save(STATUS, {**status(), **news})


def decide(verdict):
    """Davit and the deadline may both try. The first has its way."""
    with contextlib.suppress(FileExistsError):
        VERDICT.symlink_to(verdict)
        disk.sync(HERE)
    return os.readlink(VERDICT)


def start(change_id):
    change = sys.stdin.buffer.read()
    # One that was cut off on its way must not start.
    json.loads(change)
    with open(HERE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        now = status()
        if now["state"] not in ENDED:
            if now["id"] != change_id:
                decide("undo")
            run_detached("start")
        elif now.get("id") != change_id:
            for path in VERDICT, JOURNAL:
                disk.remove(path)
            disk.put(CHANGE, disk.entry(change))
            disk.save(STATUS, {"id": change_id, "state": "running"})
            # The last change's process may not quite have ended.
            run_detached("restart")


def run_detached(verb):
    disk.put(UNIT_FILES[0], {**disk.read(HERE / UNIT), "mode": 0o644})
    disk.put(UNIT_FILES[1], {"link": UNIT_FILES[0]})
    call("systemctl", verb, "--no-block", UNIT)


def answer(verb, change_id):
    if verb == "start":
        start(change_id)
    elif status().get("id") == change_id:
        if verb == "undo" or (verb == "confirm" and status()["state"] == "waiting"):
            decide(verb)
        wait_for(lambda: status()["state"] in ENDED + ["waiting"] * (not VERDICT.is_symlink()), 10)
    now = status()
    print(json.dumps(now if now.get("id") == change_id else {"state": "busy"}))


def run():
    os.makedirs("/run/davit", 0o700, exist_ok=True)
    if status()["state"] not in ENDED:
        change, journal = disk.load(CHANGE), disk.load(JOURNAL)
        if journal is None:
            journal = {"before": {}, "restart": [], "touched": [], "healthy": [], "programs": []}
            attempt(change, journal)
        elif decide("undo") == "undo":
            # After a reboot all of them have read the new files.
            journal["touched"] = journal["restart"]
            report(complaint=status().get("complaint", "the machine or the change was restarted"))
        state = "confirmed" if decide("undo") == "confirm" else undo(change, journal)
        for path in [*map(kept, journal["programs"]), KUBEADM]:
            disk.remove(path)
        with open(HERE / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            report(state=state)
            clear()
    else:
        clear()


def clear():
    for path in CHANGE, JOURNAL, *UNIT_FILES:
        disk.remove(path)


def attempt(change, journal):
    try:
        install(change, journal)
        report(state="waiting", restarted=journal["restart"])
        if not wait_for(VERDICT.is_symlink, change["confirmWithin"]):
            raise Broken(f"Davit did not get through to confirm it within {change['confirmWithin']} s")
    except Exception as error:
        if decide("undo") == "undo":
            report(complaint=str(error) if isinstance(error, Broken) else repr(error))


def install(change, journal):
    def note(**news):
        journal.update(news)
        disk.save(JOURNAL, journal)

    def check():
        if VERDICT.is_symlink():
            raise Broken("it was called off")

    check()
    wait_for(lambda: "activating" not in call("systemctl", "is-active", RENEWAL, check=False), 120)
    note(healthy=[name for name in components.present() if components.is_healthy(name)])
    if "kubeadm" in change:
        disk.put(KUBEADM, disk.entry(change["kubeadm"]["config"].encode()))
    if "packages" in change:
        programs = [path for path in map(shutil.which, ["kubeadm", "kubelet", "kubectl"]) if path]
        for path in programs:
            disk.remove(kept(path))
            os.link(path, kept(path), follow_symlinks=False)
        note(programs=programs, restart=["kubelet"], touched=["kubelet"])
        steps(f"{change['packages']}\nupgrade_packages", timeout=900)

    files = difference(change)
    named = [*change.get("restart", []), *journal["restart"]]
    restart = components.to_restart(files, named, change["alone"])
    manifests = [manifest(name) for name in restart if name not in components.UNITS]
    check()
    note(before={path: disk.read(path) for path in [*files, *manifests]}, restart=restart)
    restarts = Restarts(change["alone"], lambda names: note(touched=[*journal["touched"], *names]), check)
    required = [name for name in components.ALL if name in restart + journal["healthy"]]
    switch({**journal["before"], **files}, restart, restarts, required)
    units = new_units(journal)
    if units:
        # Certificates that are due are renewed now, while no other machine restarts.
        if f"{RENEWAL}.timer" in units:
            call("systemctl", "start", RENEWAL, timeout=300)
        call("systemctl", "start", *units)
        restarts.restart([], {}, required)


def new_units(journal):
    return [os.path.basename(path) for path, old in journal["before"].items() if ".wants/" in path and not old]


def kept(program):
    return os.path.join(os.path.dirname(program), f".{os.path.basename(program)}.before")


def switch(files, names, restarts, required):
    """Writes the files and restarts the components. A pod's manifest is written when its turn comes."""
    manifests = {name: files[manifest(name)] for name in names if name not in components.UNITS}
    others = {path: value for path, value in files.items() if path not in map(manifest, manifests)}
    for path, value in others.items():
        disk.put(path, value)
        # containerd takes an empty folder for a registry's own settings.
        if value is None and path.startswith("/etc/containerd/certs.d/"):
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(path))
    if any(path.startswith("/etc/systemd/") for path in others):
        call("systemctl", "daemon-reload")
    if any("/cloud-init-ca-cert" in path for path in others):
        call(*trust_store()[0])
    restarts.restart(names, manifests, required)


def undo(change, journal):
    report(state="undoing")
    for path in [path for path in journal["programs"] if os.path.lexists(kept(path))]:
        os.replace(kept(path), path)
    names = [name for name in components.ALL if name in journal["touched"]]
    try:
        for unit in new_units(journal):
            call("systemctl", "stop", unit, check=False)
        switch(journal["before"], names, Restarts(change["alone"]), journal["healthy"])
    except Broken as error:
        report(stillBroken=str(error))
        for path, value in journal["before"].items():
            disk.put(path, value)
    if journal["programs"]:
        with contextlib.suppress(Broken):
            steps("downgrade_packages", timeout=300)
    return "undone"


os.environ["PATH"] += ":/opt/bin"
run() if sys.argv[1] == "run" else answer(*sys.argv[1:])
