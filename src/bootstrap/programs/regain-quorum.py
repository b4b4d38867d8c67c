#!/usr/bin/env python3
"""Usage: regain-quorum SECONDS

On its way from one member etcd has two, and needs both, even to remove one. If there has been no leader for SECONDS,
the older of the two goes on alone. It has every write that was committed, and the newer can commit nothing without it.
"""
import base64
import http.client
import json
import os
import re
import ssl
import sys
import time
from pathlib import Path

MANIFEST = Path("/etc/kubernetes/manifests/etcd.yaml")
PKI = "/etc/kubernetes/pki/etcd"
COMMAND = "\n    - etcd\n"
FORCE = "    - --force-new-cluster\n"


def ask(path, body):
    context = ssl.create_default_context(cafile=f"{PKI}/ca.crt")
    context.load_cert_chain(f"{PKI}/healthcheck-client.crt", f"{PKI}/healthcheck-client.key")
    connection = http.client.HTTPSConnection("127.0.0.1", 2379, timeout=5, context=context)
    try:
        connection.request("POST", "/v3/" + path, json.dumps(body))
        reply = connection.getresponse()
        if reply.status != 200:
            raise OSError(f"etcd answers {reply.status}")
        return json.load(reply)
    finally:
        connection.close()


def is_leaving(name):
    """Davit marks a Node before it removes the member, so the other one may be alone by rights."""
    key = base64.b64encode(f"/registry/minions/{name}".encode()).decode()
    found = ask("kv/range", {"key": key, "serializable": True}).get("kvs", [])
    return any(b"davit.dev/leaving" in base64.b64decode(each["value"]) for each in found)


def is_older_of_two(own_id):
    members = ask("cluster/member/list", {})["members"]
    if len(members) != 2 or any(each.get("isLearner") for each in members):
        return False
    members.sort(key=lambda each: each["ID"] != own_id)
    own, other = (re.fullmatch(r"(.+)-(\d+)", each.get("name", "")) for each in members)
    return bool(own and other) and own[1] == other[1] and int(own[2]) < int(other[2]) and not is_leaving(own[0])


def write_manifest(text):
    # The kubelet passes over a name that starts with a dot.
    aside = MANIFEST.with_name(".etcd.yaml")
    with aside.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    aside.replace(MANIFEST)


def is_stranded():
    status = ask("maintenance/status", {})
    if "leader" not in status:
        return is_older_of_two(status["header"]["member_id"])
    # Left there, the flag would drop every later member at etcd's next start.
    if FORCE in MANIFEST.read_text():
        write_manifest(MANIFEST.read_text().replace(FORCE, ""))
    return False


def main(patience):
    since = time.monotonic()
    while True:
        try:
            stranded = is_stranded()
        except (OSError, http.client.HTTPException):
            stranded = False
        if not stranded:
            since = time.monotonic()
        elif time.monotonic() - since > patience and FORCE not in MANIFEST.read_text():
            print("davit: etcd's second member is lost, so this one goes on alone", flush=True)
            write_manifest(MANIFEST.read_text().replace(COMMAND, COMMAND + FORCE, 1))
        time.sleep(patience / 12)


if __name__ == "__main__":
    os.umask(0o077)
    main(float(sys.argv[1]))
