export const CHECK = {
  title: "Checking a cluster",
  rows: [
    { codes: ["check-nodes-not-ready"], cause: "Nodes that are not Ready cannot be [checked](../tasks/check.md)." },
    { codes: ["check-image-unavailable"], cause: "Nodes cannot pull the check's image." },
    { codes: ["check-pod-failed"], cause: "A pod does not start." },
    { codes: ["check-port-closed"], cause: "A security group lacks the rule for the overlay or the kubelet." },
    { codes: ["check-kubelet-unreachable"], cause: "`logs` or `exec` does not reach a kubelet." },
    { codes: ["check-network-failed"], cause: "Pods do not reach each other, though the security groups have their rules." },
    { codes: ["check-mtu-too-large"], cause: "Full-size packets do not fit between nodes." },
    { codes: ["check-service-failed", "check-dns-failed", "check-policy-failed"], cause: "A Service, its name or a NetworkPolicy does not work." },
    { codes: ["check-balancer-failed", "check-volume-failed"], cause: "The load balancer or volume was not created, or does not work." },
    { codes: ["check-namespace-left"], cause: "The check's namespace is not gone yet." },
  ],
} as const;
