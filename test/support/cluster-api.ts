// A cluster as Cluster API and its OpenStack provider leave it, made without them: their names and descriptions in the
// cloud, and their objects. The cluster is its own management cluster, as after `clusterctl move`.
import { stringify } from "yaml";
import { issueClientCertificate } from "../../src/bootstrap/certificates.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../../src/kubernetes/kubeconfig.ts";

export const NAMESPACE = "team-a";
const CIDR = "10.6.0.0/24";
const CORE = "cluster.x-k8s.io";
const GROUPS = {
  Cluster: CORE,
  Machine: CORE,
  MachineSet: CORE,
  MachineDeployment: CORE,
  KubeadmControlPlane: `controlplane.${CORE}`,
  KubeadmConfig: `bootstrap.${CORE}`,
  KubeadmConfigTemplate: `bootstrap.${CORE}`,
  OpenStackCluster: `infrastructure.${CORE}`,
  OpenStackMachine: `infrastructure.${CORE}`,
  OpenStackMachineTemplate: `infrastructure.${CORE}`,
  OpenStackServer: `infrastructure.${CORE}`,
};
const KINDS = Object.keys(GROUPS);
const apiVersionOf = (kind) =>
  `${GROUPS[kind]}/${kind === "OpenStackServer" ? "v1alpha1" : kind.startsWith("OpenStack") ? "v1beta1" : "v1beta2"}`;
export const collectionOf = (kind) => `/apis/${apiVersionOf(kind)}/namespaces/${NAMESPACE}/${kind.toLowerCase()}s`;
const base64 = (text) => Buffer.from(text).toString("base64");

const USUAL = {
  name: "dev",
  /** loadBalancer, vip, or node for a floating IP on the only control-plane machine. */
  endpoint: "loadBalancer",
  controlPlanes: 1,
  workers: 1,
  /** The user's: `{ network, subnet, port, floatingIP }`, each optional. */
  given: {},
  managedGroups: true,
  /** Goes into each OpenStackMachineTemplate, and each kubeadm configuration. */
  server: {},
  kubeadm: {},
  kubeletArgs: {},
  /** Of the objects that people write. */
  labels: {},
};

/**
 * `userData(machine, endpoint)` is what each server boots with. `route` holds further fields for the kubeconfig's
 * cluster, and `afterBoot` gets a connection before the objects are made.
 */
export async function buildClusterAPICluster(os, clock, { keys, userData, route = {}, afterBoot, ...settings }) {
  const wish = { ...USUAL, ...settings };
  const ground = await layGround(os, clock, wish);
  const machines = [];
  const counts = { controlPlane: wish.controlPlanes, worker: wish.workers };
  for (const [role, count] of Object.entries(counts)) {
    for (const letter of "bcdfg".slice(0, count)) {
      const name = `${wish.name}-${role === "worker" ? "md-0-k7w2x" : "control-plane"}-${letter}x9zq`;
      machines.push(await bootMachine(os, clock, wish, ground, { name, role, first: machines.length === 0, userData }));
    }
  }

  const admin = await issueClientCertificate(keys.ca, { user: "admin", groups: ["system:masters"], ttl: 1e10 }, clock);
  const cluster = {
    server: `https://${ground.host}:6443`,
    "certificate-authority-data": base64(keys.ca.public),
    ...route,
  };
  const user = { "client-certificate-data": base64(admin.public), "client-key-data": base64(admin.private.reveal()) };
  const kubeconfig = stringify({
    clusters: [{ name: "it", cluster }],
    users: [{ name: "it", user }],
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
    "current-context": "it",
  });
  const api = connectKubernetes({ ...(await kubeconfigFromText(kubeconfig)), clock });
  const nodes = () => api.list("/api/v1/nodes", { patience: 0 }).catch(() => []);
  await until(clock, "every machine has a Node", async () => (await nodes()).length === machines.length);
  await afterBoot(api);
  const isReady = ({ status }) => status.conditions.some((each) => each.type === "Ready" && each.status === "True");
  await until(clock, "every Node is Ready", async () => (await nodes()).filter(isReady).length === machines.length);
  await createObjects(api, [...secretsOf(wish, keys, kubeconfig), ...objectsOf(wish, ground, machines)]);
  return { ...ground, machines, kubeconfig, api };
}

async function until(clock, what, holds) {
  for (const deadline = clock.now() + 600_000; !(await holds()); await clock.sleep(1000))
    if (clock.now() > deadline) throw new Error(`Gave up waiting until ${what}`);
}

async function layGround(os, clock, wish) {
  const { neutron } = os;
  const { given, endpoint } = wish;
  const name = `k8s-clusterapi-cluster-${NAMESPACE}-${wish.name}`;
  const description = `Created by cluster-api-provider-openstack cluster ${NAMESPACE}-${wish.name}`;
  const [external] = await neutron.networks.list({ name: "public" });
  const network = given.network ?? (await neutron.networks.create({ name }));
  const subnet =
    given.subnet ??
    (await neutron.subnets.create({ name, description, network_id: network.id, cidr: CIDR, ip_version: 4 }));
  const gateway = { network_id: external.id };
  const router = given.network
    ? undefined
    : await neutron.routers.create({ name, description, external_gateway_info: gateway });
  if (router) await neutron.routers.addInterface(router.id, { subnet_id: subnet.id });
  const groups = wish.managedGroups ? await layGroups(neutron, wish, subnet) : {};

  const balancer =
    endpoint === "loadBalancer" ? await layBalancer(os, clock, { name, description }, subnet, wish) : undefined;
  const vip =
    endpoint === "vip" ? (given.port?.fixed_ips[0].ip_address ?? subnet.cidr.replace("0/24", "254")) : undefined;
  const floatingIP =
    given.floatingIP ??
    (vip ? undefined : await neutron.floatingIPs.create({ floating_network_id: external.id, description }));
  const port_id = balancer?.vip_port_id ?? given.port?.id;
  if (floatingIP && port_id) await neutron.floatingIPs.update(floatingIP.id, { port_id });
  return {
    external,
    network,
    subnet,
    router,
    groups,
    balancer,
    vip,
    floatingIP,
    host: floatingIP?.floating_ip_address ?? vip,
  };
}

async function layGroups(neutron, { name }, { cidr }) {
  const make = (suffix) =>
    neutron.securityGroups.create({
      name: `k8s-cluster-${NAMESPACE}-${name}-secgroup-${suffix}`,
      description: "Cluster API managed group",
    });
  const [controlPlane, worker] = [await make("controlplane"), await make("worker")];
  const rule = (description, protocol, min, max, remote) => ({
    ...{ description, protocol, direction: "ingress", ethertype: "IPv4", port_range_min: min, port_range_max: max },
    ...(remote?.id ? { remote_group_id: remote.id } : { remote_ip_prefix: remote }),
  });
  const amongNodes = [controlPlane, worker].flatMap((from) => [
    rule("Kubelet API", "tcp", 10250, 10250, from),
    rule("VXLAN", "udp", 8472, 8472, from),
  ]);
  const nodePorts = [cidr, controlPlane, worker].flatMap((from) =>
    ["tcp", "udp"].map((protocol) => rule("Node Port Services", protocol, 30000, 32767, from)),
  );
  const add = ({ id }, rules) =>
    neutron.securityGroupRules.createMany(rules.map((each) => ({ ...each, security_group_id: id })));
  await add(controlPlane, [
    rule("Kubernetes API", "tcp", 6443, 6443),
    rule("Etcd", "tcp", 2379, 2380, controlPlane),
    ...amongNodes,
  ]);
  await add(worker, [...nodePorts, ...amongNodes]);
  return { controlPlane, worker };
}

const awaitBalancer = ({ octavia }, clock, id) =>
  until(
    clock,
    "the balancer is active",
    async () => (await octavia.loadBalancers.get(id)).provisioning_status === "ACTIVE",
  );

async function layBalancer(os, clock, { name: stem, description }, subnet, { provider, allowedCIDRs }) {
  const name = `${stem}-kubeapi`;
  const part = `${name}-6443`;
  const healthmonitor = { name: part, type: "TCP", delay: 10, timeout: 5, max_retries: 5, max_retries_down: 3 };
  const lb_algorithm = provider === "ovn" ? "SOURCE_IP_PORT" : "ROUND_ROBIN";
  const default_pool = { name: part, protocol: "TCP", lb_algorithm, healthmonitor };
  const listeners = [{ name: part, protocol: "TCP", protocol_port: 6443, allowed_cidrs: allowedCIDRs, default_pool }];
  const { id } = await os.octavia.loadBalancers.create({
    name,
    description,
    provider,
    vip_subnet_id: subnet.id,
    listeners,
  });
  await awaitBalancer(os, clock, id);
  return os.octavia.loadBalancers.get(id);
}

async function bootMachine(os, clock, wish, ground, { userData, ...machine }) {
  const { name, role } = machine;
  const { balancer, vip, groups, floatingIP } = ground;
  const isControlPlane = role === "controlPlane";
  const port = await os.neutron.ports.create({
    name: `${name}-0`,
    description: `Created by cluster-api-provider-openstack cluster ${wish.name}`,
    network_id: ground.network.id,
    security_groups: groups[role] && [groups[role].id],
    allowed_address_pairs: vip && isControlPlane ? [{ ip_address: vip }] : undefined,
  });
  const address = port.fixed_ips[0].ip_address;
  if (isControlPlane && wish.endpoint === "node")
    await os.neutron.floatingIPs.update(floatingIP.id, { port_id: port.id });
  if (isControlPlane && balancer) {
    await os.octavia
      .members(balancer.pools[0].id)
      .create({ name: `${balancer.name}-6443-${name}`, address, protocol_port: 6443 });
    await awaitBalancer(os, clock, balancer.id);
  }
  const [image] = await os.glance.images.list({ name: wish.image });
  const flavor = (await os.nova.flavors.list()).find((each) => each.name === "m1.medium");
  const size = wish.server.rootVolume?.sizeGiB;
  const root =
    size &&
    (await os.cinder.volumes.create({
      name: `${name}-root`,
      description: `Root volume for ${name}`,
      size,
      imageRef: image.id,
    }));
  if (root)
    await until(
      clock,
      "the volume is ready",
      async () => (await os.cinder.volumes.get(root.id)).status === "available",
    );
  const device = { source_type: "volume", destination_type: "volume", boot_index: 0, delete_on_termination: true };
  const { id } = await os.nova.servers.create({
    name,
    flavorRef: flavor.id,
    ...(root ? { block_device_mapping_v2: [{ ...device, uuid: root.id }] } : { imageRef: image.id }),
    networks: [{ port: port.id }],
    metadata: { team: "a" },
    user_data: userData({ ...machine, address }, ground),
  });
  return { ...machine, id, portID: port.id };
}

function secretsOf({ name }, keys, kubeconfig) {
  const secret = (end, data) => ({
    apiVersion: "v1",
    kind: "Secret",
    type: `${CORE}/secret`,
    metadata: { name: `${name}-${end}`, namespace: NAMESPACE, labels: { [`${CORE}/cluster-name`]: name } },
    data: Object.fromEntries(Object.entries(data).map(([key, text]) => [key, base64(text)])),
  });
  const pair = (end, key) => secret(end, { "tls.crt": key.public, "tls.key": key.private.reveal() });
  return [
    ...[
      pair("ca", keys.ca),
      pair("etcd", keys.etcdCA),
      pair("proxy", keys.frontProxyCA),
      pair("sa", keys.serviceAccount),
    ],
    secret("kubeconfig", { value: kubeconfig }),
    { ...secret("cloud-config", { "clouds.yaml": "clouds: {}" }), type: "Opaque" },
  ];
}

/** `createObjects` fills in the owner's uid. */
function ownedBy(kind, name, object) {
  const ownerReferences = [{ apiVersion: apiVersionOf(kind), kind, name }];
  return { ...object, metadata: { ...object.metadata, ownerReferences } };
}

function objectsOf(wish, ground, machines) {
  const { name, version, given } = wish;
  const object = (kind, own, spec, status = undefined, labels = {}) => ({
    apiVersion: apiVersionOf(kind),
    kind,
    metadata: {
      name: own,
      namespace: NAMESPACE,
      labels: { [`${CORE}/cluster-name`]: name, ...labels },
      finalizers: [`${GROUPS[kind]}/cleanup`],
    },
    spec,
    status,
  });
  const written = (kind, own, spec, status = undefined) => object(kind, own, spec, status, wish.labels);
  const template = (kind, own, spec) => ({
    ...object(kind, own),
    metadata: { name: own, namespace: NAMESPACE },
    spec: { template: { spec } },
  });
  const ref = (kind, own) => ({ apiGroup: GROUPS[kind], kind, name: own });
  const [controlPlane, pool] = [`${name}-control-plane`, `${name}-md-0`];
  const flags = { "provider-id": "openstack://RegionOne/'{{ instance_id }}'", ...wish.kubeletArgs };
  const nodeRegistration = {
    name: "{{ local_hostname }}",
    kubeletExtraArgs: Object.entries(flags).map(([flag, value]) => ({ name: flag, value })),
  };
  const server = {
    flavor: "m1.medium",
    image: { filter: { name: wish.image } },
    serverMetadata: [{ key: "team", value: "a" }],
    ...wish.server,
  };
  const kubeVIP = {
    kind: "Pod",
    spec: {
      containers: [{ image: "ghcr.io/kube-vip/kube-vip:v1.0.0", env: [{ name: "address", value: ground.vip }] }],
    },
  };
  const files = [
    ...(wish.kubeadm.files ?? []),
    ...(ground.vip ? [{ path: "/etc/kubernetes/manifests/kube-vip.yaml", content: stringify(kubeVIP) }] : []),
  ];
  const controlPlaneEndpoint = { host: ground.host, port: 6443 };
  const clusterNetwork = { pods: { cidrBlocks: ["192.168.0.0/16"] } };
  const vxlan = {
    name: "VXLAN",
    direction: "ingress",
    protocol: "udp",
    portRangeMin: 8472,
    portRangeMax: 8472,
    remoteManagedGroups: ["controlplane", "worker"],
  };
  const infrastructure = {
    identityRef: { name: `${name}-cloud-config`, cloudName: "openstack", type: "Secret" },
    controlPlaneEndpoint,
    ...(given.network ? { network: { filter: { description: "ours" } } } : { managedSubnets: [{ cidr: CIDR }] }),
    managedSecurityGroups: wish.managedGroups
      ? { allowAllInClusterTraffic: false, allNodesSecurityGroupRules: [vxlan] }
      : undefined,
    apiServerLoadBalancer: ground.balancer && {
      enabled: true,
      provider: wish.provider,
      allowedCIDRs: wish.allowedCIDRs?.slice(0, 1),
    },
    apiServerFloatingIP: ground.balancer && given.floatingIP?.floating_ip_address,
    disableAPIServerFloatingIP: ground.vip && true,
  };
  const status = {
    network: { id: ground.network.id, subnets: [{ id: ground.subnet.id }] },
    externalNetwork: { id: ground.external.id },
    router: ground.router && { id: ground.router.id },
    apiServerLoadBalancer: ground.balancer && { id: ground.balancer.id },
    controlPlaneSecurityGroup: ground.groups.controlPlane && { id: ground.groups.controlPlane.id },
    workerSecurityGroup: ground.groups.worker && { id: ground.groups.worker.id },
  };
  function ofMachine({ name: own, role, id, portID }) {
    const isWorker = role === "worker";
    const labels = isWorker ? { [`${CORE}/deployment-name`]: pool } : { [`${CORE}/control-plane`]: "" };
    const providerID = `openstack://RegionOne/${id}`;
    const spec = { clusterName: name, version, providerID, infrastructureRef: ref("OpenStackMachine", own) };
    const machine = object("Machine", own, spec, { nodeRef: { name: own } }, labels);
    const made = { instanceID: id, resources: { ports: [{ id: portID }] } };
    return [
      isWorker
        ? ownedBy("MachineSet", `${pool}-k7w2x`, machine)
        : ownedBy("KubeadmControlPlane", controlPlane, machine),
      ...["KubeadmConfig", "OpenStackMachine"].map((kind) => ownedBy("Machine", own, object(kind, own, {}))),
      ownedBy("OpenStackMachine", own, object("OpenStackServer", own, {}, made)),
    ];
  }
  return [
    written("Cluster", name, {
      clusterNetwork,
      controlPlaneEndpoint,
      infrastructureRef: ref("OpenStackCluster", name),
      controlPlaneRef: ref("KubeadmControlPlane", controlPlane),
    }),
    written("OpenStackCluster", name, infrastructure, status),
    written("KubeadmControlPlane", controlPlane, {
      replicas: wish.controlPlanes,
      version,
      machineTemplate: { spec: { infrastructureRef: ref("OpenStackMachineTemplate", name) } },
      kubeadmConfigSpec: {
        ...wish.kubeadm,
        files,
        initConfiguration: { nodeRegistration },
        joinConfiguration: { nodeRegistration },
      },
    }),
    written("MachineDeployment", pool, {
      clusterName: name,
      replicas: wish.workers,
      template: {
        spec: {
          clusterName: name,
          version,
          infrastructureRef: ref("OpenStackMachineTemplate", name),
          bootstrap: { configRef: ref("KubeadmConfigTemplate", pool) },
        },
      },
    }),
    ownedBy("MachineDeployment", pool, object("MachineSet", `${pool}-k7w2x`, { clusterName: name })),
    ...[
      template("OpenStackMachineTemplate", name, server),
      template("KubeadmConfigTemplate", pool, { ...wish.kubeadm, joinConfiguration: { nodeRegistration } }),
    ].map((each) => ownedBy("Cluster", name, each)),
    template("OpenStackMachineTemplate", "spare", server),
    ...machines.flatMap(ofMachine),
  ];
}

function definitionOf(kind, apiVersion = apiVersionOf(kind)) {
  const [group, name] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name, served: true, storage: true, schema, subresources: { status: {} } }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
  };
}

export async function createObjects(api, objects) {
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } };
  const definitions = new Map(
    objects.flatMap(({ kind, apiVersion }) => (apiVersion === "v1" ? [] : [[kind, definitionOf(kind, apiVersion)]])),
  );
  for (const each of [namespace, ...definitions.values()]) await api.apply(each);
  for (const { status, ...each } of JSON.parse(JSON.stringify(objects))) {
    for (const owner of each.metadata.ownerReferences ?? [])
      owner.uid = (await api.get(`${collectionOf(owner.kind)}/${owner.name}`)).metadata.uid;
    await api.apply(each);
    if (status) await api.patch(`${await api.findPath(each)}/status`, { status });
  }
}

/** Of each object, what a pause or its end could change. */
export async function listObjects(api) {
  const all = await Promise.all([
    ...KINDS.map((kind) => api.list(collectionOf(kind))),
    api.list(`/api/v1/namespaces/${NAMESPACE}/secrets`),
  ]);
  return all.flatMap((some, index) =>
    some.map(({ metadata: { name, labels, annotations = {}, finalizers }, spec }) => ({
      name: `${KINDS[index] ?? "Secret"} ${name}`,
      labels,
      annotations,
      finalizers,
      spec,
    })),
  );
}
