// The programs that remove etcd's members and receive a snapshot, run as they are on a machine's own loopback.
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { debianProgram } from "../support/debian.ts";
import { program } from "../support/programs.ts";
import { scratchMachine } from "../support/scratch-machine.ts";

const PREPARE = "ip link set lo up; source /etc/davit/steps/control-plane.sh";

// An API on 6443 with a lease whose holder is dead, and an etcd on 2379. They print each write.
const CLUSTER = `
import http.server, json, ssl, subprocess, threading
lease = {"metadata": {"resourceVersion": "1"}, "spec": {"holderIdentity": "dead", "leaseDurationSeconds": 1}}
pods = [{"metadata": {"annotations": {"kubeadm.kubernetes.io/etcd.advertise-client-urls": "https://127.0.0.1:2379"}}}]
members = [
    {"ID": "voter", "peerURLs": ["https://127.0.0.1:2380"]},
    {"ID": "learner", "peerURLs": ["https://127.0.0.3:2380"], "isLearner": True},
    {"ID": "own", "peerURLs": ["https://127.0.0.2:2380"]},
    {"ID": "similar", "peerURLs": ["https://127.0.0.22:2380"]}]
class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.command == "PUT" and body["spec"]["holderIdentity"] != lease["spec"]["holderIdentity"]:
            lease.update(body); print("holder:" + body["spec"]["holderIdentity"], flush=True)
        if self.path.endswith("/remove"):
            members[:] = [each for each in members if each["ID"] != body["ID"]]; print("removed:" + body["ID"], flush=True)
        self.send_response(200); self.end_headers()
        self.wfile.write(json.dumps(lease if "leases" in self.path else {"items": pods, "members": members}).encode())
    do_GET = do_PUT = do_POST = answer
for port in 6443, 2379:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); context.load_cert_chain(f"/run/davit/{port}.pem")
    server = http.server.HTTPServer(("127.0.0.1", port), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
print(subprocess.call(["/etc/davit/take-turn", "https://127.0.0.1:6443", "new", "127.0.0.2", "sh", "-c", "echo join; exit 7"]))`;

test("a joining machine takes a dead holder's turn, removes only learners and itself, and gives the turn back", () => {
  debianProgram("python3");
  const machine = scratchMachine("controlPlane");
  machine.write("/cluster.py", CLUSTER);
  const said = machine.run(`${PREPARE}
    issue api ca /CN=join extendedKeyUsage=clientAuth; issue 6443 ca /CN=api subjectAltName=IP:127.0.0.1
    issue etcd etcd/ca /CN=join extendedKeyUsage=clientAuth; issue 2379 etcd/ca /CN=etcd subjectAltName=IP:127.0.0.1
    python3 /cluster.py`);
  expect(said.trim().split("\n")).toEqual(["holder:new", "removed:learner", "removed:own", "join", "holder:", "7"]);
});

test("a restoring machine keeps only a whole snapshot, from a client of etcd's authority, and then ends", () => {
  for (const name of ["python3", "curl"]) debianProgram(name);
  const said = scratchMachine("restore").run(`${PREPARE}
    issue restore etcd/ca /CN=davit-restore subjectAltName=DNS:davit-restore
    issue client etcd/ca /CN=davit extendedKeyUsage=clientAuth
    cd /run/davit; head -c 3000000 /dev/urandom >sent; sum=$(sha256sum <sent | cut -c -64)
    /etc/davit/receive 6443 restore.pem /etc/kubernetes/pki/etcd/ca.crt /run/davit/snapshot.db &
    ask() { curl -sk -w '%{http_code} ' -H Expect: "\${@:2}" https://127.0.0.1:6443/$1; }
    ask readyz --retry 60 --retry-delay 1 --retry-connrefused
    ask api
    ask snapshot -X PUT -d '' -H "X-Sha256: $sum"
    ask snapshot -T sent -H "X-Sha256: 0" --cert client.pem
    test ! -e snapshot.db
    ask snapshot -T sent -H "X-Sha256: $sum" --cert client.pem
    wait $!; cmp sent snapshot.db`);
  expect(said).toBe("200 503 403 400 200 ");
});

// Two real members. This machine's starts again whenever its manifest changes, as under a kubelet.
const TWO_MEMBERS = (own, other) => `${PREPARE}
  PATH=$PATH:${dirname(program("etcd"))}; pki=/etc/kubernetes/pki/etcd; manifest=/etc/kubernetes/manifests/etcd.yaml
  issue etcd etcd/ca /CN=etcd subjectAltName=IP:127.0.0.1
  for kind in crt key; do cp /run/davit/etcd.pem $pki/healthcheck-client.$kind; done
  mkdir -p \${manifest%/*}; printf 'spec:\\n  containers:\\n  - command:\\n    - etcd\\n' | tee /original >$manifest
  member() {
    exec etcd --name $1 --data-dir /$1 --listen-peer-urls http://$2:2380 --initial-advertise-peer-urls http://$2:2380 \\
      --listen-client-urls https://$2:2379 --advertise-client-urls https://$2:2379 --client-cert-auth \\
      --cert-file /run/davit/etcd.pem --key-file /run/davit/etcd.pem --trusted-ca-file $pki/ca.crt \\
      --initial-cluster ${own}=http://127.0.0.1:2380,${other}=http://127.0.0.2:2380 \${@:3} >/dev/null 2>&1
  }
  ask() { etcdctl --endpoints https://127.0.0.1:2379 --cacert $pki/ca.crt --cert /run/davit/etcd.pem --key /run/davit/etcd.pem "$@" 2>/dev/null; }
  while :; do
    cp $manifest /running; member ${own} 127.0.0.1 $(grep -o -- '--.*' /running) &
    while cmp -s $manifest /running; do sleep 0.1; done; kill -9 $!; wait $! || true
  done 2>/dev/null &
  member ${other} 127.0.0.2 & other=$!
  /etc/davit/regain-quorum 1 &
  until ask put last write >/dev/null; do :; done`;

test("the older of two members goes on alone with every write, and takes the flag out of its manifest again", () => {
  debianProgram("python3");
  const said = scratchMachine("controlPlane").run(`${TWO_MEMBERS("dev-control-plane-9", "dev-control-plane-10")}
    ask get last >/dev/null; kill -9 $other
    until grep -q force /running; do sleep 0.1; done; until cmp -s /original /running; do sleep 0.1; done
    until ask get last --print-value-only; do :; done; ask member list | cut -d, -f3`);
  expect(said).toBe("davit: etcd's second member is lost, so this one goes on alone\nwrite\n dev-control-plane-9\n");
});

test.each([
  ["the newer of two", "dev-control-plane-10", "dev-control-plane-9", ""],
  ["an older one that is being removed", "dev-control-plane-1", "dev-control-plane-2", "davit.dev/leaving"],
])("%s never goes on alone", (_, own, other, node) => {
  debianProgram("python3");
  const said = scratchMachine("controlPlane").run(`${TWO_MEMBERS(own, other)}
    ask put /registry/minions/${own} "{${node}}" >/dev/null; kill -9 $other
    until ask endpoint status | grep -q "no leader"; do sleep 0.2; done; sleep 4; ask member list | wc -l`);
  expect(said).toBe("2\n");
});
