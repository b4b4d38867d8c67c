// The programs that keep certificates from expiring, with the real kubeadm and openssl.
import { expect, test } from "vitest";
import { program } from "../support/programs.ts";
import { scratchMachine } from "../support/scratch-machine.ts";

const RENEW = "/etc/davit/renew-certificates";
const SUMS = "cd /etc/kubernetes; sha256sum $(find . -type f -not -path './.*' -not -path './davit/*' | sort)";
const KEPT = /ca\.(crt|key)|sa\.(pub|key)|kubelet\.conf/;

/** With what kubeadm makes at a first boot, `days` after it. */
function controlPlane(days) {
  const machine = scratchMachine("init");
  const kubeadm = `exec ${program("kubeadm")} "$@"`;
  machine.standIn({ kubeadm, sync: "", sleep: "", systemctl: "", ctr: "[[ $3 != containers ]] || echo abc" });
  machine.run(`sed -i '/^kind: "ClusterConfiguration"/a certificateValidityPeriod: ${(365 - days) * 24}h' /etc/davit/kubeadm.yaml
    for phase in certs kubeconfig; do kubeadm init phase $phase all --config /etc/davit/kubeadm.yaml; done
    find /etc/kubernetes -type f -exec touch -d '${days} days ago' {} +`);
  machine.calls();
  return { ...machine, sums: () => machine.run(SUMS).split("\n").slice(0, -1) };
}

function expectRenewed(machine, before) {
  expect(machine.sums().filter((line) => before.includes(line))).toEqual(before.filter((line) => KEPT.test(line)));
  machine.run(`cd /etc/kubernetes/pki; for crt in *.crt etcd/*.crt; do
    openssl x509 -noout -checkend $((364 * 86400)) -in $crt
    cmp <(openssl x509 -noout -pubkey -in $crt) <(openssl pkey -pubout -in \${crt%.crt}.key); done`);
  expect(machine.calls()).toContain("ctr -n k8s.io tasks kill abc");
  expect(machine.run("ls -A /etc/kubernetes")).not.toContain("renewed");
}

test("nothing happens in the first half year", () => {
  const machine = controlPlane(180);
  machine.run(RENEW);
  expect(machine.calls()).toEqual([]);
});

test("with 145 days left every leaf is renewed, for the same names, with no network, and once", () => {
  const machine = controlPlane(220);
  const names = () => machine.run("openssl x509 -noout -ext subjectAltName -in /etc/kubernetes/pki/apiserver.crt");
  const [before, named] = [machine.sums(), names()];
  machine.run(RENEW);
  expectRenewed(machine, before);
  expect(names()).toBe(named);
  expect(machine.run("find /etc/kubernetes '(' -name '*.key' -o -name '*.conf' ')' -perm /077")).toBe("");
  machine.run(RENEW);
  expect(machine.calls()).toEqual([]);
});

test.each([
  ["while kubeadm writes", { kubeadm: ": >/etc/kubernetes/pki/apiserver.crt; exit 1" }],
  ["between a certificate and its key", { mv: '[[ $2 != pki/apiserver.key ]] && exec /bin/mv "$@"' }],
  ["before the restart", { ctr: "exit 1" }],
])("a renewal that is cut off %s is finished by the next run", (_, broken) => {
  const machine = controlPlane(300);
  const before = machine.sums();
  machine.run("cp -r /stand-ins /sound");
  machine.standIn(broken);
  expect(machine.attempt(RENEW).status).toBe(1);
  machine.run(`rm /stand-ins/*; cp /sound/* /stand-ins; : >/calls; ${RENEW}`);
  expectRenewed(machine, before);
});

// An API that lists the requests in /requests, and a kubelet at 127.0.0.1 that serves /served.pem.
const CLUSTER = `
import base64, glob, http.server, json, ssl, subprocess, threading
class API(http.server.BaseHTTPRequestHandler):
    def reply(self, body):
        self.send_response(200); self.end_headers(); self.wfile.write(json.dumps(body).encode())
    def do_GET(self):
        self.reply({"items": [{"metadata": {"name": path[10:]}, "status": {}, "spec": {
            "username": "system:node:" + path[10:].split("-")[0], "request": base64.b64encode(open(path, "rb").read()).decode()}}
            for path in sorted(glob.glob("/requests/*"))]})
    def do_PUT(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(self.path.split("/")[-2], body["status"]["conditions"][0]["type"], flush=True); self.reply({})
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); context.load_cert_chain("/run/davit/served.pem")
for port in 6443, 10250:
    server = http.server.HTTPServer(("127.0.0.1", port), API)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run("${RENEW}", stdout=2, check=True)`;

test("a kubelet's request is approved only for the names that it serves already", () => {
  const machine = scratchMachine("init", { kubernetes: { signedKubeletCertificates: true } });
  const requests = {
    "a-same": ["a", "DNS:a,IP:127.0.0.1"],
    "a-more-addresses": ["a", "DNS:a,IP:127.0.0.1,IP:127.0.0.2"],
    "a-more-names": ["a", "DNS:a,DNS:kubernetes,IP:127.0.0.1"],
    "a-silent": ["a", "DNS:a,IP:127.0.0.2"],
    "b-as-a": ["a", "DNS:a,IP:127.0.0.1"],
    "b-at-a": ["b", "IP:127.0.0.1"],
  };
  machine.write("/cluster.py", CLUSTER);
  machine.write("/requests/a-broken", "-----BEGIN CERTIFICATE REQUEST-----\nMA==\n-----END CERTIFICATE REQUEST-----\n");
  const made = Object.entries(requests).map(
    ([file, [node, names]]) =>
      `openssl req -new -key /run/davit/served.pem -subj /O=system:nodes/CN=system:node:${node} -addext subjectAltName=${names} -out /requests/${file}`,
  );
  machine.run(`source /etc/davit/steps/control-plane.sh
    issue served ca /O=system:nodes/CN=system:node:a subjectAltName=DNS:a,IP:127.0.0.1; ${made.join("; ")}`);
  expect(machine.run("ip link set lo up; python3 /cluster.py")).toBe("a-same Approved\n");
});
