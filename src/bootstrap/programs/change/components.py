"""Restarts containerd, the kubelet and the static pods in an order that clients do not notice, and checks each."""
import fnmatch
import glob
import http.client
import os
import re
import socket
import ssl
import time

import disk
from difference import read_yaml
from shell import Broken, call, steps

UNITS = ["containerd", "kubelet"]
API_SERVER = "kube-apiserver"
# Each needs those of the groups before it.
PODS = [["etcd"], [API_SERVER], ["kube-controller-manager", "kube-scheduler", "kube-vip"]]
ALL = UNITS + [name for group in PODS for name in group]
READS = {
    "containerd": ["/etc/containerd/config.toml", "/etc/davit/proxy.env", "*/containerd.service.d/*"],
    "kubelet": ["/var/lib/kubelet/*", "/etc/kubernetes/kubelet.conf"],
    API_SERVER: ["/etc/kubernetes/davit/*"],
    "kube-controller-manager": ["/etc/kubernetes/controller-manager.conf"],
    "kube-scheduler": ["/etc/kubernetes/scheduler.conf"],
}
# In seconds. To start, a component gets as long as kubeadm gives it. Some refuse a setting just after they answer.
START, STEADY = 240, 2


def manifest(name):
    return f"/etc/kubernetes/manifests/{name}.yaml"


def present():
    return [name for name in ALL if name in UNITS or os.path.exists(manifest(name))]


def to_restart(paths, named, alone):
    names = set(named)
    names.update(name for name in ALL for each in [manifest(name), *READS.get(name, [])] if fnmatch.filter(paths, each))
    # An API server knows only the etcd beside it, and kube-vip would keep the address where no API server is.
    if "etcd" in names:
        names.add(API_SERVER)
    # A kubelet that has lost the only API server is slow to start pods and to report them, and a fresh one is not.
    if API_SERVER in names:
        names.add("kubelet" if alone else "kube-vip")
    return [name for name in present() if name in names]


def wait_for(condition, seconds):
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.25)
    return True


def ctr(*words):
    return call("ctr", "-n", "k8s.io", *words, check=False).split()


def ids(*words):
    """ctr may print warnings too."""
    return {word for word in ctr(*words) if re.fullmatch("[0-9a-f]{64}", word)}


def containers(name):
    labels = {"io.kubernetes.container.name": name, "io.kubernetes.pod.name": f"{name}-{socket.gethostname()}"}
    return ids("containers", "list", "-q", ",".join(f'labels."{key}"=={value}' for key, value in labels.items()))


def running(name):
    return containers(name) & ids("tasks", "list", "-q")


def address_of(name):
    """Where it says that it is ready: scheme, host, port and path. None if it does not."""
    if name == "kubelet":
        config = read_yaml("/var/lib/kubelet/config.yaml")
        words = call("cat", "/var/lib/kubelet/kubeadm-flags.env").replace('"', " ").split()
        flags = dict(word.partition("=")[::2] for word in words)
        port = int(flags.get("--healthz-port", config.get("healthzPort", 10248)))
        host = flags.get("--healthz-bind-address", config.get("healthzBindAddress", "127.0.0.1"))
        return ("HTTP", host, port, "/healthz") if port else None
    container = read_yaml(manifest(name))["spec"]["containers"][0]
    probe = (container.get("readinessProbe") or container.get("livenessProbe") or {}).get("httpGet")
    if not probe:
        return None
    named = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
    port = named.get(probe["port"], probe["port"])
    return probe.get("scheme"), probe.get("host", "127.0.0.1"), int(port), probe.get("path", "/")


def status_at(scheme, host, port, path):
    """None if nothing answers. Like the kubelet's own probes, it sends nothing and so checks no certificate."""
    if scheme == "HTTPS":
        server = http.client.HTTPSConnection(host, port, timeout=5, context=ssl._create_unverified_context())
    else:
        server = http.client.HTTPConnection(host, port, timeout=5)
    try:
        server.request("GET", path)
        return server.getresponse().status
    except (OSError, http.client.HTTPException):
        return None
    finally:
        server.close()


def is_active(unit):
    return call("systemctl", "is-active", unit, check=False).strip() == "active"


def is_healthy(name):
    if name == "containerd":
        # It runs on when its plugin for Kubernetes refuses the configuration.
        return is_active(name) and "ok" in ctr("plugins", "list", "id==cri,type==io.containerd.grpc.v1")
    if name == "kubelet" and not is_active(name):
        return False
    address = address_of(name)
    return status_at(*address) == 200 if address else name == "kubelet" or bool(running(name))


def put_manifests(names, manifests):
    for name in names:
        if disk.read(manifest(name)) != manifests[name]:
            disk.put(manifest(name), manifests[name])


class Restarts:
    """`note` hears of each component before it is touched. `check` raises if the work is called off."""

    def __init__(self, alone, note=lambda names: None, check=lambda: None):
        self.alone, self.note, self.check = alone, note, check
        self.since = int(time.time())

    def restart(self, names, manifests, required):
        """Gives each pod its manifest. Those `required` must be healthy afterwards."""
        pods = [name for name in names if name not in UNITS]
        if "containerd" in names:
            self.restart_unit("containerd", required)
        self.note(pods)
        self.stop([name for name in pods if name != "etcd"])
        self.stop([name for name in pods if name == "etcd"])
        old = {name: containers(name) for name in pods}
        groups = [[name for name in group if name in pods] for group in PODS if set(group) & set(pods)]
        # It asks for its pods' tokens as it starts, and must not get them from the old API server.
        if "kubelet" in names:
            if self.alone and API_SERVER in pods:
                # The cluster has no API meanwhile, so the new kubelet finds its first pod waiting.
                self.note(["kubelet"])
                call("systemctl", "stop", "kubelet", check=False)
                put_manifests(groups[0], manifests)
            self.restart_unit("kubelet", required)
        for group in groups:
            put_manifests(group, manifests)
            for name in [name for name in group if name in required]:
                self.await_pod(name, old[name])
        for name in required:
            self.await_health(name)

    def stop(self, names):
        """A manifest is taken away and not replaced: the kubelet starts a pod at once only if the old one is gone."""
        serves = API_SERVER in names and not self.alone and os.path.exists(manifest(API_SERVER))
        address = serves and address_of(API_SERVER)
        for name in names:
            disk.remove(manifest(name))
        if address:
            # It serves on until the endpoint has turned away from it, and would then wait a minute for its watches.
            wait_for(lambda: not status_at(*address), 30)
            time.sleep(1)
        for name in names:
            if name != API_SERVER:
                wait_for(lambda name=name: not running(name), 10)
            for container in running(name):
                ctr("tasks", "kill", "--signal", "KILL", container)
        # A static pod's id has 32 digits and no dash.
        folders = [f"/var/lib/kubelet/pods/{'?' * 32}/containers/{name}" for name in names]
        wait_for(lambda: not any(map(glob.glob, folders)), 15)

    def restart_unit(self, unit, required):
        self.note([unit])
        call("systemctl", "reset-failed", unit, check=False)
        call("systemctl", "restart", unit, check=False)
        if unit in required:
            self.await_health(unit, lambda: not is_active(unit))
            if wait_for(lambda: not is_active(unit), STEADY):
                raise self.complaint(unit, "does not start")

    def await_pod(self, name, old):
        seen, looks = set(), []

        def crashes():
            seen.update(containers(name) - old)
            looks.append(len(seen) > 1 and not running(name))
            return len(seen) > 2 or looks[-6:] == [True] * 6

        self.await_health(name, crashes)

    def await_health(self, name, crashes=lambda: False):
        def is_settled():
            self.check()
            if is_healthy(name):
                return True
            if crashes():
                raise self.complaint(name, "does not start")
            time.sleep(0.25)

        if not wait_for(is_settled, START):
            raise self.complaint(name, f"is not healthy after {START} s")

    def complaint(self, name, fault):
        # Its last words may still be on their way to the log.
        time.sleep(0.5)
        said = steps(f"complain {name} {self.since}", check=False).strip()
        return Broken(f"{name} {fault}" + (f", and says: {said}" if said else ""))
