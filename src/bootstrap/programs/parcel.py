#!/usr/bin/env python3
"""Usage: parcel fetch API TOKEN_ID FILE, or parcel open FILE

A parcel is a machine's secret files, as gzipped JSON in the terms of cloud-init's write_files.
"""
import base64
import contextlib
import gzip
import http.client
import json
import os
import shutil
import ssl
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit


def write(path, data, mode=0o600, owner="root:root"):
    user, _, group = owner.partition(":")
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        shutil.chown(path, user or None, group or None)
        os.chmod(path, mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace(path, data, *how):
    write(path + ".part", data, *how)
    os.replace(path + ".part", path)
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def fetch(api, token_id, target):
    """Asks until the cluster gives it, and prints each new reason to wait. The token goes to no other server."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations("/etc/davit/cluster-ca.crt")
    headers = dict([Path("/etc/davit/authorization").read_text().strip().split(": ")])
    said = None
    while True:
        reason = f"waiting for the API at {api}"
        try:
            server = http.client.HTTPSConnection(urlsplit(api).netloc, timeout=5, context=context)
            with contextlib.closing(server):
                server.request("GET", f"/api/v1/namespaces/kube-system/secrets/davit-parcel-{token_id}", None, headers)
                reply = server.getresponse()
                if reply.status == 200:
                    return replace(target, base64.b64decode(json.load(reply)["data"]["parcel"]))
            if reply.status < 500:
                reason = f"waiting for the cluster to know the join token {token_id}"
        except ssl.SSLError as error:
            reason += f" ({getattr(error, 'verify_message', None) or 'no TLS'})"
        except (OSError, http.client.HTTPException):
            pass
        if reason != said:
            print(reason, flush=True)
        said = reason
        time.sleep(0.7)


def content_of(entry):
    return base64.b64decode(entry["content"]) if entry.get("encoding") else entry["content"].encode()


def without_appends(entries):
    whole = {}
    for entry in entries:
        path, data = Path(entry["path"]), content_of(entry)
        if entry.get("append") and path in whole:
            data = content_of(whole[path]) + data
        elif entry.get("append") and path.exists():
            data = path.read_bytes() + data
        whole[path] = {**entry, "append": False, "encoding": "b64", "content": base64.b64encode(data).decode()}
    return list(whole.values())


def unpack(parcel):
    entries = without_appends(json.loads(gzip.decompress(Path(parcel).read_bytes())))
    # So that nothing is appended twice after a power cut.
    replace(parcel, gzip.compress(json.dumps(entries).encode()))
    for entry in entries:
        path = entry["path"]
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            # The bootstrap cannot start again with half of its own files. A user's may be a link or a mount.
            put = replace if path.startswith("/etc/davit/") else write
            put(path, content_of(entry), int(entry["permissions"], 8), entry.get("owner", "root:root"))
        except (OSError, LookupError) as error:
            sys.exit(f"error: cannot write {path}: {error}")


{"fetch": fetch, "open": unpack}[sys.argv[1]](*sys.argv[2:])
