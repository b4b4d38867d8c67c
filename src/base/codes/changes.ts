export const CHANGES = {
  title: "Building and changing a cluster",
  intro: "See [day two](day-two.md).",
  rows: [
    {
      codes: ["cluster-not-found", "machine-not-found"],
      cause: "There is none of that name.",
      remedy: "See `davit list` or `davit status`, and check the project.",
    },
    {
      codes: ["cluster-locked", "lease-lost"],
      cause: "Another run holds the cluster, or took it over.",
      remedy: "Let it finish. A dead run's lease ends within five minutes.",
    },
    {
      codes: ["project-mismatch"],
      cause: "The credentials are for another project or region than the cluster's.",
      remedy: "Use the cluster's own.",
    },
    {
      codes: ["anchor-ambiguous"],
      cause: "Two clusters have one name.",
      remedy: "Rename one's anchor security group, and destroy it under that name.",
    },
    {
      codes: ["anchor-unreadable"],
      cause: "A newer release wrote the anchor, or someone edited it.",
      remedy: "Upgrade Davit, or put [the description](formats.md) back.",
    },
    {
      codes: ["plan-outdated", "resource-vanished"],
      cause: "The cloud changed under the run.",
      remedy: "Run again to see the new plan.",
    },
    {
      codes: ["cloud-too-slow"],
      cause: "A resource has been pending for 30 minutes.",
      remedy: "Ask the cloud's operator, and run again.",
    },
    {
      codes: ["server-not-scheduled"],
      cause: "Nova found no host.",
      remedy: "Use `soft-anti-affinity`, `maxSurge: 0`, or another zone or flavor.",
    },
    {
      codes: ["server-failed", "volume-failed", "load-balancer-failed"],
      cause: "The resource is in ERROR, or the balancer has lost a part.",
      remedy: "Apply again, which makes it anew. If that fails, ask the cloud's operator.",
    },
    {
      codes: ["address-forbidden"],
      cause: "Neutron forbids the address or address pair on that network.",
      remedy: "As for `network-foreign`.",
    },
    {
      codes: ["join-failed"],
      cause: "A machine's bootstrap failed, or it was not Ready in time.",
      remedy: "Read [its console](machines.md#when-a-machine-does-not-join), mend the file or put it back, and apply.",
    },
    {
      codes: ["join-in-progress"],
      cause: "Another machine is joining etcd.",
      remedy: "Run again.",
    },
    {
      codes: ["init-unknown"],
      cause: "Kubernetes has not answered, so the first machine may hold data.",
      remedy: "Apply the earlier file until it answers. If it never came up, destroy and apply.",
    },
    {
      codes: ["machines-postponed"],
      cause: "Machines are to go, and Kubernetes has yet to answer for the first time.",
      remedy: "Nothing. `apply` waits for it, and then shows their plan.",
    },
    {
      codes: ["cluster-not-initialised", "endpoint-missing", "machines-missing"],
      cause: "The cluster is not, or no longer, complete.",
      remedy: "Run `davit apply`.",
    },
    {
      codes: ["stage-too-early"],
      cause: "Machines would change under `--until servers`.",
      remedy: "Apply without it.",
    },
    {
      codes: ["version-skew"],
      cause: "A minor would be skipped, or a pool or backup does not fit the control plane's version.",
      remedy:
        "[Upgrade](day-two.md#upgrade) a minor at a time, the control plane first. Restore by the cluster's name.",
    },
    {
      codes: ["etcd-outdated"],
      cause: "Kubernetes 1.34 brings etcd 3.6, which wants 3.5.24 before it.",
      remedy: "Upgrade to 1.33.6 or later first.",
    },
    {
      codes: ["version-downgraded"],
      cause: "The file asks for an older Kubernetes.",
      remedy: "Put the version back.",
    },
    {
      codes: ["endpoint-cannot-roll"],
      cause: "The endpoint is the port of the machine that would be replaced.",
      remedy: "See [endpoints](endpoints.md#what-serves-it).",
    },
    {
      codes: ["quorum-at-stake"],
      cause: "The step could cost etcd its quorum.",
      remedy: "Set the control plane's `maxSurge` to 1, or repair or restore it first.",
    },
    {
      codes: ["cluster-half-destroyed"],
      cause: "A destroy has begun, and has not ended.",
      remedy: "Run `davit destroy` again.",
    },
    {
      codes: ["control-plane-lost"],
      cause: "Every control-plane server is gone.",
      remedy: "[Restore](day-two.md#restore), or destroy and apply.",
    },
    {
      codes: ["machine-unhealthy"],
      cause: "A machine is stopped, in ERROR or NotReady.",
      remedy: "Run `davit status`, then `davit repair`.",
    },
    {
      codes: ["pool-unhealthy"],
      cause: "More than `health.maxUnhealthy` of a pool is unhealthy.",
      remedy: "Find the common cause, or raise the limit.",
    },
    {
      codes: ["server-busy"],
      cause: "The server is migrating, or in a state that Davit leaves alone.",
      remedy: "Wait, or `davit replace` it.",
    },
    {
      codes: ["drain-blocked", "drain-timeout"],
      cause: "A disruption budget holds pods, or pods or volumes do not leave.",
      remedy: "Give them room elsewhere, or pass `--force-drain`.",
    },
    {
      codes: ["drain-loses-data"],
      cause: "A node to be drained has bare pods or bound local volumes, which nothing brings back.",
      remedy: "Move or delete them, or pass `--force-drain`.",
    },
    {
      codes: ["members-down"],
      cause: "The balancer gets no answer from some machines.",
      remedy: "If they are healthy, `apply` mends their security group.",
    },
    {
      codes: ["floating-ip-detached"],
      cause: "The floating IP does not lead to the endpoint.",
      remedy: "Run `davit apply`.",
    },
    {
      codes: ["floating-ip-lost"],
      cause: "The floating IP was deleted, and the next may differ.",
      remedy: "If it does, `davit replace CLUSTER control-plane`, and issue new kubeconfigs.",
    },
    {
      codes: ["certificates-expiring"],
      cause: "The control plane's certificates end within 60 days.",
      remedy: "`davit replace CLUSTER control-plane`.",
    },
    {
      codes: ["coredns-not-spread"],
      cause: "CoreDNS is Ready on one node at most.",
      remedy: "Look at its pods. The next `apply` tries again.",
    },
    {
      codes: ["cluster-protected"],
      cause: "The cluster has `protect: true`.",
      remedy: "Apply `protect: false`, then destroy.",
    },
    {
      codes: ["volumes-kept"],
      cause: "Destroy leaves the volumes of claims.",
      remedy: "Pass `--delete-volumes`, or delete them by hand.",
    },
  ],
} as const;
