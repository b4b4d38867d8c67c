// The programs that remove etcd's members and receive a snapshot, run as they are on a machine's own loopback.
import { expect, test } from "vitest";
import { debianProgram } from "../support/debian.ts";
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
