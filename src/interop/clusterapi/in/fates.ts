// The fate of every field that the conversion does not read. A path here matches the end of a field's, in any version.
import { note, warning } from "../../../base/problems.ts";
import type { Field } from "./field.ts";

type Fates = [paths: string, why: string][];

/** These only steer Cluster API's controllers, or ask for what Davit does anyway. */
const WITHOUT_EFFECT: Fates = [
  ["availabilityGates readinessGates minReadySeconds", "Davit waits for each Node to be Ready."],
  ["machineNaming machineNamingStrategy nodeRegistration.name", "Machines and Nodes are named CLUSTER-POOL-N."],
  ["naming namingStrategy infrastructureNamingStrategy", "Davit names resources after the cluster and its pools."],
  ["spec.kubernetesVersions spec.upgrade", "Davit upgrades one minor version at a time, as the topology says."],
  ["spec.selector revisionHistoryLimit", "Davit finds its machines in the cloud, and keeps no revisions."],
  ["progressDeadlineSeconds", "health.joinTimeout bounds each step of a rollout."],
  ["rolloutAfter rollout.after rolloutBefore rollout.before", "Run davit replace to roll machines."],
  ["deletePolicy deletion.order", "Davit chooses which machine to delete."],
  ["maxInFlight remediationStrategy remediation.maxRetry", "davit repair has limits of its own, under health."],
  ["remediation.minHealthyPeriodSeconds remediation.retryPeriodSeconds", "davit repair has limits of its own."],
  ["unhealthyRange unhealthyInRange", "Set health.maxUnhealthy instead."],
  ["unhealthyMachineConditions", "Davit judges a machine by its server and its Node's Ready condition."],
  ["nodeDeletionTimeout nodeDeletionTimeoutSeconds", "Davit has its own timeout for this."],
  ["nodeVolumeDetachTimeout nodeVolumeDetachTimeoutSeconds", "Davit has its own timeout for this."],
  ["timeouts timeoutForControlPlane useExperimentalRetryJoin", "Machines retry until health.joinTimeout."],
  ["fieldPath resourceVersion uid", "Objects are matched by kind and name."],
  ["template.metadata.annotations machineTemplate.metadata.annotations", "There are no Machine objects."],
  ["template.metadata.labels taints.timeAdded", "There are no Machine objects."],
  ["taints.propagation", "Davit keeps a pool's taints on its Nodes."],
  ["providerID", "Each Node's provider id is its server's."],
  ["clusterConfiguration.apiVersion clusterConfiguration.kind", "Davit writes kubeadm's configuration."],
  ["initConfiguration.apiVersion initConfiguration.kind", "Davit writes kubeadm's configuration."],
  ["joinConfiguration.apiVersion joinConfiguration.kind verbosity", "Davit writes kubeadm's configuration."],
  ["clusterConfiguration.clusterName kubernetesVersion", "Davit takes it from the Cluster and its control plane."],
  [
    "clusterConfiguration.controlPlaneEndpoint localAPIEndpoint.advertiseAddress bindPort",
    "It follows from the cluster's endpoint.",
  ],
  ["bootstrapTokens discovery caCertPath", "Davit creates the join tokens and the discovery settings."],
  ["imagePullPolicy imagePullSerial", "Images are pulled when they are missing."],
  ["peerCertSANs serverCertSANs", "etcd's certificates name the machine."],
  ["monitor", "Davit's monitor asks each API server whether it is ready."],
  ["controlPlaneOmitAvailabilityZone", "Davit names a zone only where zones are given."],
  ["ports.description ports.nameSuffix", "Davit names and describes ports itself."],
  ["ports.tags template.spec.tags bastion.spec.tags", "The OpenStackCluster's tags go on every resource."],
  [
    "bastion.availabilityZone bastion.spec.configDrive bastion.spec.serverMetadata",
    "Davit's bastion does not use this setting.",
  ],
  ["bastion.spec.serverGroup bastion.spec.rootVolume", "Davit's bastion does not use this setting."],
  ["users.gecos users.groups users.homeDir users.primaryGroup users.shell", "Keys go to the image's default user."],
  ["users.lockPassword", "Keys go to the image's default user."],
];

/** The cluster works without these, but differs from what was asked for. */
const WITHOUT_EFFECT_BUT_NOTICEABLE: Fates = [
  ["allocationPools", "Davit's subnets hand out their whole range. To keep addresses free, use an existing network."],
  ["ntp", "The image's own time service is used. Configure it with files and preKubeadmCommands."],
  ["ignorePreflightErrors", "Davit chooses which kubeadm preflight errors to ignore."],
  [
    "caCertificateValidityPeriodDays certificateValidityPeriodDays",
    "CAs last ten years, and other certificates one year.",
  ],
  ["encryptionAlgorithm", "Keys are RSA-2048."],
  ["dns.imageRepository dns.imageTag local.imageRepository local.imageTag", "Set kubernetes.registry for a mirror."],
];

const REFUSED: Fates = [
  ["spec.paused", "Something has paused this cluster. Remove the field to let Davit act."],
  ["dataSecretName", "Davit writes the user data. Use a KubeadmConfigTemplate."],
  ["remediationTemplate remediation.templateRef", "Davit repairs a machine by replacing it. Remove the field."],
  ["etcd.external", "Davit runs etcd on the control plane. Remove the field."],
  ["extraEnvs", "Set the variables with a kubeadm patch, as a file in patches.directory."],
  ["skipPhases", "Davit can leave out only addon/kube-proxy. Remove the others."],
  ["bootCommands", "Use preKubeadmCommands, which run once, or write a systemd unit under files."],
  ["diskSetup mounts", "Remove the field and import the rest. Then give the volume a mountPath under volumes."],
  ["users.passwd users.passwdFrom users.inactive", "Create the user with preKubeadmCommands, or use only SSH keys."],
  ["additionalPorts", "Davit's load balancer serves only the API. Use a Service of type LoadBalancer."],
  ["apiServerLoadBalancer.network managedLoadBalancer.network", "The endpoint is on the nodes' network. Remove it."],
  ["apiServerLoadBalancer.subnets managedLoadBalancer.subnets", "The endpoint is on the nodes' subnet. Remove it."],
  ["externalRouterIPs managedRouter", "Create the router and the network yourself, and name that network."],
  ["disablePortSecurity enablePortSecurity", "Davit keeps port security on. Use allowedAddressPairs."],
  ["remoteGroupID", "Put the rule in a group of your own, and list that under the machines' securityGroups."],
  ["filter.description filter.projectID filter.cidr filter.gatewayIP", "Choose by id, name or tags."],
  ["filter.notTags filter.notTagsAny filter.tagsAny", "Choose by id, name or tags."],
  ["filter.ipVersion filter.ipv6AddressMode filter.ipv6RAMode", "Choose by id, name or tags."],
  ["floatingIPPoolRef", "Davit gives machines no floating IP. Reach them through a bastion."],
  ["bastion.floatingIP", "Davit's bastion takes any free floating IP. Remove the field."],
  ["bastion.spec.ports bastion.spec.securityGroups", "Create the bastion yourself, and name it as bastion.host."],
  ["bastion.spec.additionalBlockDevices", "Create the bastion yourself, and name it as bastion.host."],
  ["schedulerHintAdditionalProperties", "Place machines with a flavor, a zone or a server group."],
  ["spec.trunk ports.trunk", "Only an additional port can be a trunk. Set trunk on that port."],
  ["ports.vnicType", "Only an additional port can have a vNIC type."],
  ["ports.securityGroups", "Security groups go on the first port, or on the machine."],
  ["macAddress fixedIPs.ipAddress", "A template is used for many machines, so Neutron chooses their addresses."],
  ["adminStateUp hostID profile propagateUplinkStatus valueSpecs", "Davit leaves this to Neutron. Remove it."],
];

/** Values that ask for nothing, and so are never a reason to refuse. */
const HARMLESS: Record<string, string> = { enablePortSecurity: "true", adminStateUp: "true" };

function finder(fates: Fates): (keys: string[]) => string | undefined {
  const reasons = new Map(fates.flatMap(([paths, why]) => paths.split(" ").map((path) => [path, why])));
  return (keys) => keys.map((_, start) => reasons.get(keys.slice(start).join("."))).find(Boolean);
}

const whyIdle = finder(WITHOUT_EFFECT);
const whyMissed = finder(WITHOUT_EFFECT_BUT_NOTICEABLE);
const whyRefused = finder(REFUSED);

/** Reports everything at or below a field that has not been read. */
export function sweep(field: Field): void {
  if (field.settled || !field.isSet) return;
  const children = [...field.items(), ...field.entries().map(([, child]) => child)];
  const keys = field.path.filter((step) => typeof step === "string");

  const quiet = whyIdle(keys);
  const idle = quiet ?? whyMissed(keys);
  const refused = whyRefused(keys);
  if (idle) field.ignore(idle, quiet ? note : warning);
  else if (refused && String(field.value) === (HARMLESS[keys.at(-1) ?? ""] ?? "false"))
    field.ignore("That is the default.");
  else if (refused) field.refuse(refused);
  else if (children.length > 0) children.forEach(sweep);
  else field.unknown();
}
