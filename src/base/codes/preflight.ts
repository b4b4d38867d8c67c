export const PREFLIGHT = {
  title: "Preflight",
  intro: "These come before the first write. [Preflight](endpoints.md#preflight) lists the checks.",
  rows: [
    {
      codes: [
        "image-not-found",
        "flavor-not-found",
        "keypair-not-found",
        "zone-not-found",
        "volume-type-not-found",
        "volume-zone-not-found",
      ],
      cause: "The cloud has none of that name.",
      remedy: "Take one of the names suggested.",
    },
    {
      codes: [
        "network-not-found",
        "subnet-not-found",
        "port-not-found",
        "security-group-not-found",
        "server-group-not-found",
      ],
      cause: "The project can see no such thing.",
      remedy: "Check the name or id, the project and the region.",
    },
    {
      codes: [
        "image-ambiguous",
        "flavor-ambiguous",
        "network-ambiguous",
        "port-ambiguous",
        "security-group-ambiguous",
        "server-group-ambiguous",
      ],
      cause: "Several match.",
      remedy: "Name one by its id.",
    },
    {
      codes: ["subnet-ambiguous"],
      cause: "Several subnets match, or the network has no single one to take.",
      remedy: "Choose in `network.subnets`.",
    },
    {
      codes: ["external-network-not-found", "external-network-ambiguous"],
      cause: "There is no such external network, or there are several.",
      remedy: "Set `network.externalNetwork`, or use `network.existing`.",
    },
    {
      codes: ["external-network-not-routed"],
      cause: "No route leads from the floating IP's network to the cluster's.",
      remedy: "Route them, or set `floatingIP: false`.",
    },
    {
      codes: ["dns-assumed"],
      cause: "The new subnet names no name server, and on some clouds then has none.",
      remedy: "Set `network.dns` if machines cannot resolve names. It changes in place.",
    },
    {
      codes: ["floating-ip-not-found", "floating-ip-in-use"],
      cause: "The project does not hold that address, or it or the port is taken.",
      remedy: "Detach it, or name another.",
    },
    {
      codes: ["address-outside-subnet", "address-in-use"],
      cause: "`endpoint.fixedIP` cannot be had.",
      remedy: "Choose a free address of the subnet. For a port of yours, use `existingPort`.",
    },
    {
      codes: ["port-in-use", "port-on-other-network"],
      cause: "`endpoint.existingPort` is taken, or is on another subnet.",
      remedy: "Free it, or reserve another.",
    },
    {
      codes: ["network-foreign"],
      cause: "On another project's network, Neutron may forbid a VIP or a chosen address.",
      remedy: "Use `loadBalancer` or `node` with no `fixedIP`, or a network of your own.",
    },
    {
      codes: ["port-security-off"],
      cause: "No security group has effect on that network.",
      remedy: "Turn port security on, or use another network.",
    },
    {
      codes: ["api-open", "bastion-open"],
      cause: "No list of ranges limits who may reach the API or the bastion.",
      remedy: "Set `endpoint.allowedCIDRs`.",
    },
    {
      codes: ["role-missing"],
      cause: "Octavia does not let this user have load balancers.",
      remedy: "Ask for the role, or choose another [endpoint](endpoints.md).",
    },
    {
      codes: ["provider-not-found"],
      cause: "Octavia has no such provider.",
      remedy: "Take one of those listed.",
    },
    {
      codes: ["provider-unsupported"],
      cause: "The OVN provider takes no reserved port, flavor or zone.",
      remedy: "Use `fixedIP`, or another provider or endpoint type.",
    },
    {
      codes: ["extension-missing"],
      cause: "Neutron lacks an extension that a field needs.",
      remedy: "Remove the field.",
    },
    {
      codes: ["policy-unsupported"],
      cause: "Nova is too old for the server group policy.",
      remedy: "Choose another policy.",
    },
    {
      codes: ["server-group-policy-mismatch"],
      cause: "The group exists with another policy, which cannot change.",
      remedy: "Keep that policy, or name a new group.",
    },
    {
      codes: ["machine-too-small"],
      cause: "The flavor or root volume is too small for kubeadm or the image.",
      remedy: "Choose a larger one.",
    },
    {
      codes: ["user-data-too-large"],
      cause: "Files and commands pass Nova's 65,535 bytes.",
      remedy: "Put large files in the image, or fetch them in a command.",
    },
    {
      codes: ["quota-exceeded"],
      cause: "The change does not fit at its peak, or the cloud refused it for quota.",
      remedy: "Free some, ask for more, or set `maxSurge: 0`.",
    },
    {
      codes: ["addresses-exhausted"],
      cause: "The subnet has too few free addresses.",
      remedy: "Use a larger one, or fewer machines.",
    },
    {
      codes: ["field-immutable"],
      cause: "The field cannot change on a cluster that exists.",
      remedy: "Put it back, or make a new cluster.",
    },
    {
      codes: ["image-unusable"],
      cause: "The image has no cloud-init, or has cgroup v1 for Kubernetes 1.35 or later.",
      remedy: "Choose [another](machines.md), or correct its `os_distro` and `os_version`.",
    },
    {
      codes: ["image-outdated", "image-gone"],
      cause: "The image's name now means another image, or the old one is deleted.",
      remedy: "To move the machines to it, write its id.",
    },
    {
      codes: ["check-skipped"],
      cause: "The cloud does not show what a check needs.",
      remedy: "Nothing. A mistake there shows during `apply`.",
    },
  ],
} as const;
