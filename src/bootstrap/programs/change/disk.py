"""Files as plain values, so that a change and its undoing are each a mapping of paths. None is a missing file."""
import base64
import contextlib
import json
import os
import stat
from pathlib import Path


def entry(data, mode=0o600, uid=0, gid=0):
    return {"data": base64.b64encode(data).decode(), "mode": mode, "uid": uid, "gid": gid}


def read(path):
    if os.path.islink(path):
        return {"link": os.readlink(path)}
    if not os.path.isfile(path):
        return None
    info = os.stat(path)
    return entry(Path(path).read_bytes(), stat.S_IMODE(info.st_mode), info.st_uid, info.st_gid)


def put(path, value):
    """In one step that survives a power cut. The kubelet ignores a manifest whose name starts with a dot."""
    path = Path(path)
    if value is None:
        return remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.part")
    remove(part)
    if "link" in value:
        part.symlink_to(value["link"])
    else:
        with open(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            os.fchown(file.fileno(), value["uid"], value["gid"])
            os.fchmod(file.fileno(), value["mode"])
            file.write(base64.b64decode(value["data"]))
            file.flush()
            os.fsync(file.fileno())
    part.replace(path)
    sync(path.parent)


def remove(path):
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)
        sync(os.path.dirname(path))


def sync(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def load(path, default=None):
    try:
        return json.loads(Path(path).read_text())
    except FileNotFoundError:
        return default


def save(path, value):
    put(path, entry(json.dumps(value).encode()))
