"""Works out which files a change alters, and leaves the machine as it is."""
import base64
import glob
import grp
import json
import os
import pwd
import re
import shutil
from pathlib import Path

import disk
import yaml
from shell import steps

ASIDE = "/run/davit/aside"
# Scripts see a copy of these. Of the kubelet's folder it has the top and pki, since the rest is the pods'.
FOLDERS = ["/etc/kubernetes", "/etc/davit", "/etc/containerd", "/var/lib/kubelet"]
ADDED_KEYS = "/var/lib/davit/ssh-keys"
# The command that reads them, and where cloud-init puts authorities: today, and before 23.1.
TRUST_STORES = [
    (["update-ca-trust"], ["/usr/share/pki/ca-trust-source/anchors"]),
    (["update-ca-certificates", "--fresh"], ["/usr/local/share/ca-certificates", "/usr/share/ca-certificates"]),
]


def difference(change):
    """The new value of each path that differs."""
    wanted = {path: None for pattern in change.get("remove", []) for path in glob.glob(pattern)}
    wanted.update({each["path"]: entry_of(each) for each in change.get("files", [])})
    for unit in change.get("enable", []):
        target = "timers" if unit.endswith(".timer") else "multi-user"
        wanted[f"/etc/systemd/system/{target}.target.wants/{unit}"] = {"link": f"/etc/systemd/system/{unit}"}
    if "sshAuthorizedKeys" in change:
        wanted.update(authorized_keys(change["sshAuthorizedKeys"]))
    if "trustedCAs" in change:
        wanted.update(authorities(change["trustedCAs"]))
    inside = {path: value for path, value in wanted.items() if path.startswith(tuple(f"{f}/" for f in FOLDERS))}
    outside = {path: value for path, value in wanted.items() if path not in inside and value != disk.read(path)}
    rewrites = [f"rewrite {name}" for name in change.get("kubeadm", {}).get("components", [])]
    return {**outside, **aside(inside, "\n".join([*rewrites, change.get("script", "")]))}


def entry_of(file):
    user, _, group = file.get("owner", "root:root").partition(":")
    data = base64.b64decode(file["content"]) if file.get("encoding") else file["content"].encode()
    owner = pwd.getpwnam(user).pw_uid, grp.getgrnam(group or "root").gr_gid
    return disk.entry(data, int(file["permissions"], 8), *owner)


def aside(files, script):
    shutil.rmtree(ASIDE, ignore_errors=True)
    try:
        for folder in FOLDERS:
            os.makedirs(folder, exist_ok=True)
            shutil.copytree(folder, ASIDE + folder, symlinks=True, ignore=not_copied)
        before = contents()
        for path, value in files.items():
            disk.put(ASIDE + path, value)
        # Nothing is to be restarted yet, but kubeadm also asks which services run.
        stand_in = f'#!/bin/sh\ncase $1 in is-*) exec {shutil.which("systemctl")} "$@" ;; esac\n'
        disk.put(f"{ASIDE}/bin/systemctl", disk.entry(stand_in.encode(), 0o700))
        # /run may forbid programs.
        mounts = [f"mount --bind {ASIDE}/bin {ASIDE}/bin", f"mount -o remount,bind,exec {ASIDE}/bin"]
        mounts += [f"mount --bind {ASIDE}{folder} {folder}" for folder in FOLDERS]
        steps(script, "\n".join([*mounts, f"PATH={ASIDE}/bin:$PATH"]), ["unshare", "--mount"], timeout=300)
        after = contents()
        return {path: after.get(path) for path in {**before, **after} if before.get(path) != after.get(path)}
    finally:
        shutil.rmtree(ASIDE, ignore_errors=True)


def not_copied(folder, names):
    def is_copied(path):
        if os.path.islink(path) or os.path.isfile(path):
            return True
        return os.path.isdir(path) and (folder != "/var/lib/kubelet" or path.endswith("/pki"))

    return [name for name in names if not is_copied(os.path.join(folder, name))]


def contents():
    paths = [path for folder in FOLDERS for path in Path(ASIDE + folder).rglob("*")]
    return {str(path)[len(ASIDE):]: disk.read(path) for path in paths}


def authorized_keys(keys):
    """Only keys that Davit added go: the keypair's stays, and so does one that was added by hand."""
    added = disk.load(ADDED_KEYS)
    if added is None:
        added = read_yaml("/var/lib/cloud/instance/cloud-config.txt").get("ssh_authorized_keys", [])
    keypair = disk.load("/run/cloud-init/instance-data.json", {}).get("v1", {}).get("public_ssh_keys") or []
    gone = set(map(key_in, added)) - set(map(key_in, [*keypair, *keys]))
    files = {ADDED_KEYS: disk.entry(json.dumps(keys).encode())}
    # cloud-init gives the keys to root too, most often only to say which user to be.
    for name, new in {"root": [], default_user(): keys}.items():
        user = pwd.getpwnam(name)
        path = Path(user.pw_dir, ".ssh/authorized_keys")
        if path.exists() or new:
            lines = path.read_text().splitlines() if path.exists() else []
            kept = [line for line in lines if key_in(line) not in gone | set(map(key_in, new))]
            text = "".join(f"{line}\n" for line in [*kept, *map(str.strip, new)])
            files[str(path)] = disk.entry(text.encode(), 0o600, user.pw_uid, user.pw_gid)
    return files


def key_in(line):
    found = re.search(r"(?<!\S)AAAA[\w+/=]+", line)
    return found[0] if found else line


def default_user():
    paths = ["/etc/cloud/cloud.cfg", *sorted(glob.glob("/etc/cloud/cloud.cfg.d/*.cfg"))]
    names = [read_yaml(path).get("system_info", {}).get("default_user", {}).get("name") for path in paths]
    return [name for name in names if name][-1]


def read_yaml(path):
    return yaml.safe_load(Path(path).read_text()) or {}


def trust_store():
    return next(store for store in TRUST_STORES if shutil.which(store[0][0]))


def authorities(certificates):
    _, folders = trust_store()
    files = {path: None for folder in folders for path in glob.glob(f"{folder}/cloud-init-ca-cert*.crt")}
    for number, text in enumerate(certificates, 1):
        files[f"{folders[0]}/cloud-init-ca-cert-{number}.crt"] = disk.entry(text.encode(), 0o644)
    return files
