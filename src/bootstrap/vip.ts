// The two programs that can hold the endpoint's address on a control-plane machine.
import type { Spec } from "../spec/cluster.ts";
import { kubeVipImage } from "./images.ts";
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { file, type NodeFile, readProgram, toMachineYAML } from "./text.ts";

export function holderOf({ endpoint }: Spec): "kube-vip" | "keepalived" | "none" {
  return endpoint.type === "vip" ? endpoint.vip.holder : "none";
}

export function vipFiles(cluster: ClusterFacts, machine: MachineFacts): NodeFile[] {
  switch (holderOf(cluster.spec)) {
    case "kube-vip":
      return [file("/etc/kubernetes/manifests/kube-vip.yaml", toMachineYAML(kubeVip(cluster, machine)))];
    case "keepalived":
      return [file("/etc/keepalived/keepalived.conf", keepalived(cluster), "0644")];
    case "none":
      return [];
  }
}

function kubeVip({ spec, endpointHost }: ClusterFacts, { name, task }: MachineFacts): object {
  // admin.conf has no rights until init has ended. The node's script then puts it in the other's place.
  return kubeVipPod(spec, `/etc/kubernetes/${task === "join" ? "admin" : "super-admin"}.conf`, {
    address: endpointHost,
    vip_nodename: name,
    // Left to itself it takes the default route's interface, which may be another network's, or exits if there is none.
    vip_interface: "{{ interface }}",
  });
}

/** The static pod. `kubeconfig` is a path on the machine, and `own` has the address and any further settings. */
export function kubeVipPod(spec: Spec, kubeconfig: string, own: Record<string, string | undefined>): object {
  const settings = {
    ...own,
    port: String(spec.endpoint.port),
    cp_enable: "true",
    cp_namespace: "kube-system",
    vip_arp: "true",
    vip_subnet: "32",
    vip_leaderelection: "true",
    vip_leasename: "plndr-cp-lock",
    // Upstream's. With shorter ones, a moment of slow etcd moves the address.
    vip_leaseduration: "15",
    vip_renewdeadline: "10",
    vip_retryperiod: "2",
    prometheus_server: "127.0.0.1:2112",
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "kube-vip", namespace: "kube-system" },
    spec: {
      hostNetwork: true,
      hostAliases: [{ ip: "127.0.0.1", hostnames: ["kubernetes"] }],
      priorityClassName: "system-node-critical",
      containers: [
        {
          name: "kube-vip",
          image: kubeVipImage(spec),
          args: ["manager"],
          env: Object.entries(settings).map(([name, value]) => ({ name, value })),
          securityContext: { capabilities: { add: ["NET_ADMIN", "NET_RAW"], drop: ["ALL"] } },
          volumeMounts: [{ name: "kubeconfig", mountPath: "/etc/kubernetes/admin.conf", readOnly: true }],
        },
      ],
      volumes: [{ name: "kubeconfig", hostPath: { path: kubeconfig, type: "File" } }],
    },
  };
}

/** The fixed configuration, after the definitions of its parameters. */
function keepalived({ spec, endpointHost }: ClusterFacts): string {
  const parameters = {
    VIP: endpointHost,
    PORT: spec.endpoint.port,
    ROUTER_ID: Number(endpointHost.split(".")[3]) || 255,
    INTERFACE: "{{ interface }}",
  };
  const definitions = Object.entries(parameters).map(([name, value]) => `$${name}=${value}\n`);
  return definitions.join("") + readProgram("keepalived.conf");
}
