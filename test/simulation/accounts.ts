// Every write is accounted for, field by field, by a row of an approved plan.

/** The kinds of row that stand for each of the cloud's collections. */
const KINDS = {
  networks: ["network"],
  subnets: ["subnet"],
  routers: ["router", "routerInterface"],
  ports: ["port"],
  floatingips: ["floatingIP"],
  "security-groups": ["securityGroup"],
  "security-group-rules": ["securityRules"],
  loadbalancers: ["loadBalancer", "balancerPort"],
  listeners: ["loadBalancer"],
  pools: ["loadBalancer"],
  healthmonitors: ["loadBalancer"],
  servers: ["server"],
  "os-server-groups": ["serverGroup"],
  volumes: ["volume"],
  application_credentials: ["applicationCredential"],
};

/** What a row calls each field of a request. A listener's other fields are sent again unchanged. */
const FIELDS = {
  tags: "tags",
  dns_nameservers: "dns",
  security_groups: "securityGroups",
  allowed_address_pairs: "addressPairs",
  port_id: "port",
  external_gateway_info: "gateway",
  allowed_cidrs: "allowedCIDRs",
  members: "members",
};

/** The writes that no row accounts for. `known` is what the project held before or after the run, by id. */
export function unaccounted(writes, rows, known) {
  const accounted = (write) => (write.service === "kubernetes" ? inCluster(write, rows) : inCloud(write, rows, known));
  // An anchor that came and went within the run is in no listing, and was only the lease.
  const anchors = writes.filter(({ method, body }) => method === "PUT" && /"description":"davit\/v\d id=/.test(body));
  return writes
    .filter(({ path }) => !anchors.some((each) => each.path === path))
    .filter((write) => !accounted(write))
    .map(({ method, path, body }) => `${method} ${path} ${body.slice(0, 300)}`);
}

function inCloud({ method, path, body }, rows, known) {
  const steps = path.split("/");
  const collection = steps.findLast((step) => step in KINDS);
  const [sent] = Object.values(JSON.parse(body || "{}"));
  const subject = known.get(steps[steps.indexOf(collection) + 1]);
  // The lease is not a change.
  if (collection === "security-groups" && /^davit\/v\d id=/.test(sent?.description ?? subject?.description))
    return true;

  if (collection === "servers" && steps.includes("metadata")) {
    const keys = method === "DELETE" ? [decodeURIComponent(steps.at(-1))] : Object.keys(sent);
    const fields = rows.filter(({ name }) => !subject || name === subject.name).flatMap(({ fields = [] }) => fields);
    // Davit's own marks only note what other writes have done.
    return keys.every((key) => key.startsWith("davit.") || fields.some(({ field }) => field === `metadata.${key}`));
  }

  const own = rows.filter(({ kind }) => KINDS[collection]?.includes(kind));
  const isMade = ({ action }) => action === "create" || action === "replace";
  const isMachinePart = ({ name = "" } = {}) => rows.some((row) => namesMachine(row, name.split(".")[0]));
  const ofMachines = ["servers", "ports", "volumes"].includes(collection);
  if (collection === "security-group-rules") return ruleIsListed(method, [sent ?? subject].flat(), own, known);
  // A balancer that a killed run left bare has one row for its listener and all below that.
  const fillsBalancer = own.some(({ fields = [] }) => fields.some(({ field }) => /listener|pool|Monitor/.test(field)));
  if (steps.at(-1) === "members" && fillsBalancer) return true;
  if (method === "POST" && steps.at(-1) === collection) {
    return (ofMachines && [sent].flat().every(isMachinePart)) || own.some(isMade) || fillsBalancer;
  }
  // What came and went within the run is a twin after a lost reply, or a new machine that failed.
  if (ofMachines && (subject ? isMachinePart(subject) : rows.some(({ kind }) => kind === "machine"))) return true;
  const named = own.filter(
    ({ name }) =>
      !["ports", "security-groups"].includes(collection) || !subject || [subject.name, subject.id].includes(name),
  );
  if (named.some(({ action }) => action !== "update")) return true;
  // What the user brought is marked and put back, which its row says in words.
  if (named.some(({ summary = "" }) => /reserved|endpoint|original state/.test(summary))) return true;
  if (method === "DELETE") return false;
  // A machine that leaves is taken out of the balancer first, also in a destroy.
  if (steps.at(-1) === "members" && rows.some((row) => row.kind === "machine" && row.destructive)) return true;

  const values = Array.isArray(sent) ? { [steps.at(-1)]: sent } : sent;
  const listed = named.flatMap(({ fields = [] }) => fields);
  const changed = Object.keys(values).filter((key) => key in FIELDS);
  return (
    changed.length > 0 &&
    changed.every((key) =>
      listed.some(
        ({ field, to = "" }) =>
          field === FIELDS[key] && (key !== "allowed_cidrs" || to === (values[key] ?? []).toSorted().join(", ")),
      ),
    )
  );
}

function namesMachine({ kind, name, summary = "" }, machine) {
  return kind === "machine" && (name === machine || summary.startsWith(`by ${machine} `));
}

function ruleIsListed(method, rules, rows, known) {
  return rules.every((rule) => {
    const group = known.get(rule?.security_group_id)?.name;
    const own = rows.filter(({ name }) => !group || name === group);
    const said = own.flatMap(({ fields = [] }) => fields.map(({ from, to }) => (method === "POST" ? to : from) ?? ""));
    const facts = [rule?.protocol, rule?.port_range_min, rule?.remote_ip_prefix].filter(Boolean);
    return (
      own.some(({ action }) => action === "create") || said.some((text) => facts.every((fact) => text.includes(fact)))
    );
  });
}

function inCluster({ path }, rows) {
  const has = (...kinds) => rows.some(({ kind }) => kinds.includes(kind));
  // A cluster that is still forming has one row for all that its machines wait for.
  const forming = rows.some(
    ({ action, kind, fields = [] }) => kind === "anchor" && (action === "create" || fields[0]?.field === "phase"),
  );
  const node = /\/nodes\/([^/]+)/.exec(path)?.[1];
  if (node) return forming || rows.some((row) => namesMachine(row, node));
  if (/\/kube-system\/pods\/coredns-[^/]+\/eviction$/.test(path) && rows.some(({ name }) => name === "coredns"))
    return true;
  if (/\/eviction$|^\/v3\//.test(path)) return rows.some(({ kind, destructive }) => kind === "machine" && destructive);
  return forming || has("machine", "key", "joinToken", "addon", "applicationCredential");
}
