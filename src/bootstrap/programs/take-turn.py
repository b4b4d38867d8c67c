#!/usr/bin/env python3
"""Usage: take-turn API NAME ADDRESS COMMAND...

Runs COMMAND, a control-plane join, while no one else changes etcd's members.
"""
import contextlib
import datetime
import http.client
import json
import ssl
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
ETCD_PODS = "/api/v1/namespaces/kube-system/pods?labelSelector=component%3Detcd,tier%3Dcontrol-plane"
ETCD_URL = "kubeadm.kubernetes.io/etcd.advertise-client-urls"
DURATION = 40


class Refused(OSError):
    def __init__(self, status, text):
        super().__init__(f"{status} {text}")
        self.status = status


def client(authority, identity):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(f"/etc/kubernetes/pki/{authority}.crt")
    context.load_cert_chain(f"/run/davit/{identity}.pem")

    def call(server, method, path, body=None):
        connection = http.client.HTTPSConnection(urlsplit(server).netloc, timeout=5, context=context)
        try:
            connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read().decode()
        except http.client.HTTPException as error:
            raise OSError(error) from error
        finally:
            connection.close()
        if reply.status >= 300:
            raise Refused(reply.status, text)
        return json.loads(text)

    return call


class Turn:
    """The Lease kube-system/davit-join. A write names the version that was read, so only one of two rivals wins."""

    def __init__(self, api, name):
        self.api, self.name = api, name
        self.over = threading.Event()
        self.renewer = threading.Thread(target=self.keep, daemon=True)

    def read(self):
        try:
            return self.api("GET", LEASES + "/davit-join")
        except Refused as error:
            if error.status != 404:
                raise
            return {"metadata": {"name": "davit-join"}}

    def write(self, lease, holder):
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = {**lease, "spec": {"holderIdentity": holder, "renewTime": now, "leaseDurationSeconds": DURATION}}
        if "resourceVersion" in lease["metadata"]:
            self.api("PUT", LEASES + "/davit-join", lease)
        else:
            self.api("POST", LEASES, lease)

    def take(self):
        # Clocks differ, so a holder is dead when the lease has not changed for its duration by this machine's.
        seen = since = None
        while True:
            lease = self.read()
            spec = lease.get("spec", {})
            if lease != seen:
                seen, since = lease, time.monotonic()
            expired = time.monotonic() - since > spec.get("leaseDurationSeconds", DURATION)
            if expired or spec.get("holderIdentity") in (None, "", self.name):
                try:
                    self.write(lease, self.name)
                    return self.renewer.start()
                except Refused as error:
                    if error.status != 409:
                        raise
            time.sleep(0.5)

    def pass_to(self, holder):
        with contextlib.suppress(OSError):
            lease = self.read()
            if lease.get("spec", {}).get("holderIdentity") == self.name:
                self.write(lease, holder)
            return True

    def keep(self):
        while not self.over.wait(5):
            self.pass_to(self.name)

    def release(self):
        self.over.set()
        self.renewer.join()
        for _ in range(3):
            if self.pass_to(""):
                return
            time.sleep(1)


class Etcd:
    """etcd, as the members on other machines see it."""

    def __init__(self, api, call, address):
        self.call, self.address = call, address
        for _ in range(120):
            urls = [pod["metadata"].get("annotations", {}).get(ETCD_URL) for pod in api("GET", ETCD_PODS)["items"]]
            self.urls = [url for url in urls if url and urlsplit(url).hostname != address]
            if self.urls:
                return
            time.sleep(0.5)
        raise OSError("the cluster lists no other etcd member")

    def ask(self, action, body):
        for url in list(self.urls):
            try:
                return self.call(url, "POST", "/v3/cluster/member/" + action, body)
            except OSError as error:
                failure = error
                self.urls.append(self.urls.pop(0))
        raise failure

    def members(self):
        return self.ask("list", {"linearizable": True})["members"]

    def is_own(self, member):
        return any(urlsplit(url).hostname == self.address for url in member["peerURLs"])

    def clear(self):
        # In this machine's turn, a learner is what a failed join left, and has no vote. An own member that votes is
        # removed while it still runs, and etcd refuses that if the others would have no quorum.
        for member in self.members():
            if member.get("isLearner") or self.is_own(member):
                self.ask("remove", {"ID": member["ID"]})

    def votes(self):
        with contextlib.suppress(OSError):
            return any(self.is_own(member) and not member.get("isLearner") for member in self.members())


def main(server, name, address, *command):
    kubernetes = client("ca", "api")

    def api(*request):
        return kubernetes(server, *request)

    turn = Turn(api, name)
    turn.take()
    try:
        etcd = Etcd(api, client("etcd/ca", "etcd"), address)
        etcd.clear()
        join = subprocess.Popen(command)
        # The rest of a join changes no member, so the next machine need not wait for it.
        while join.poll() is None and not etcd.votes():
            time.sleep(0.5)
    finally:
        turn.release()
    return join.wait()


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(f"error: cannot take a turn to join: {error}")
