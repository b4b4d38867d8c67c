import type { Spec } from "../../spec/cluster.ts";

interface CNIRule {
  description: string;
  protocol: string;
  ports?: [number, number];
}

const on = (protocol: string, port: number, description: string): CNIRule => ({
  description,
  protocol,
  ports: [port, port],
});

/** What the pod network needs to be allowed among all nodes. */
export function cniRules({ addons, kubernetes }: Spec): CNIRule[] {
  switch (addons.cni) {
    case "calico": {
      const vxlan = on("udp", 4789, "Calico VXLAN");
      if (addons.calico.encapsulation === "vxlan") return [vxlan];
      const ipip = [on("tcp", 179, "Calico BGP"), { description: "Calico IP-in-IP", protocol: "4" }];
      // IP-in-IP carries no IPv6, so that family still goes through VXLAN.
      return kubernetes.podCIDRs.length > 1 ? [...ipip, vxlan] : ipip;
    }
    case "cilium":
      return ciliumRules(addons.cilium.values);
    case "flannel":
      return [on("udp", 8472, "Flannel VXLAN")];
    case "none":
      return [on("udp", 8472, "VXLAN, as Flannel and Cilium use it"), on("udp", 4789, "VXLAN, as Calico uses it")];
  }
}

interface CiliumValues {
  tunnelProtocol?: unknown;
  tunnelPort?: unknown;
  hubble?: { enabled?: unknown };
  encryption?: { enabled?: unknown; type?: unknown };
}

function ciliumRules({ tunnelProtocol, tunnelPort, hubble, encryption }: CiliumValues): CNIRule[] {
  const wireGuard = encryption?.enabled === true && encryption.type === "wireguard";
  return [
    on("udp", Number(tunnelPort) || (tunnelProtocol === "geneve" ? 6081 : 8472), "Cilium tunnel"),
    on("tcp", 4240, "Cilium health checks"),
    { description: "Cilium health checks", protocol: "icmp" },
    ...(hubble?.enabled === true ? [on("tcp", 4244, "Hubble")] : []),
    ...(wireGuard ? [on("udp", 51871, "Cilium WireGuard")] : []),
  ];
}
