import { z } from "zod";
import { byId, type Cloud, quotasOf, schedule } from "../cloud.ts";
import { type Call, NO_CONTENT, ok, type Reply, type Routes, refuse, type Service, unwrap } from "../http/api.ts";
import { fieldFilter, paginate, TAG_FILTERS, tagFilter, trim } from "../http/lists.ts";
import { fixedUUID } from "../ids.ts";
import { rolesOf } from "../keystone/tokens.ts";
import { createBalancer, deleteBalancer } from "./balancers.ts";
import { ALL_KINDS, change, FORBIDDEN, find, membersOf, partsOfPool } from "./family.ts";
import {
  addListener,
  addMember,
  addMonitor,
  addPool,
  checkListener,
  checkMember,
  checkMonitor,
  checkPool,
  invalid,
  sameMember,
} from "./parts.ts";
import type { LoadBalancer, Member, OctaviaRecord, Pool } from "./records.ts";
import {
  balancerChanges,
  listenerChanges,
  memberChanges,
  monitorChanges,
  newListener,
  newMember,
  newMonitor,
  newPool,
  parse,
  poolChanges,
} from "./schemas.ts";
import { balancerView, listenerView, memberView, monitorView, poolView, populatedView, statusTree } from "./views.ts";

const NOT_FIELDS = ["fields", "limit", "marker", "sort", "sort_key", "sort_dir", "page_reverse", ...TAG_FILTERS];
const COMMON_FILTERS = ["id", "name", "description", "project_id", "provisioning_status", "admin_state_up"];
const FILTERS = {
  loadbalancers: ["provider", "vip_address", "vip_port_id", "vip_subnet_id", "vip_network_id"],
  listeners: ["loadbalancer_id", "protocol", "protocol_port", "default_pool_id"],
  pools: ["loadbalancer_id", "protocol", "lb_algorithm"],
  members: ["address", "protocol_port", "subnet_id"],
  healthmonitors: ["pool_id", "type"],
};

const FLAVORS = Object.entries({ single: true, standby: true, retired: false }).map(([name, enabled]) => ({
  id: fixedUUID(`balancer flavor ${name}`),
  name,
  enabled,
}));

const listenerRequest = newListener.extend({ loadbalancer_id: z.guid() });
const poolRequest = newPool.extend({ loadbalancer_id: z.guid().optional(), listener_id: z.guid().optional() });
const monitorRequest = newMonitor.extend({ pool_id: z.guid() });

const created = (body: object): Reply => ({ status: 201, body });

function list<T extends OctaviaRecord>(
  call: Call,
  key: keyof typeof FILTERS,
  records: T[],
  view: (cloud: Cloud, record: T) => object,
): Reply {
  const query = new URLSearchParams(String(call.query).replace("load_balancer_id=", "loadbalancer_id="));
  const fields = [...COMMON_FILTERS, ...FILTERS[key]];
  if ([...query.keys()].some((name) => !fields.includes(name) && !NOT_FIELDS.includes(name))) {
    refuse(400, "One or more arguments are either duplicate or invalid");
  }
  if (fields.some((field) => query.getAll(field).length > 1)) {
    refuse(500, "(pymysql.err.OperationalError) Illegal parameter data types varchar and row for operation '='");
  }
  if ((query.get("project_id") ?? call.project) !== call.project) refuse(403, FORBIDDEN);
  const [exact, tagged] = [fieldFilter(query, fields), tagFilter(query)];
  const { items, limit, next } = paginate(
    call,
    records,
    (each) => each.project_id === call.project && exact(each) && tagged(each.tags),
  );
  // Octavia's link to the next page forgets the filters.
  const links = next ? [{ rel: "next", href: `${call.href}?limit=${limit}&marker=${items.at(-1)?.id}` }] : [];
  return ok({ [key]: items.map((item) => trim(query, view(call.cloud, item))), [`${key}_links`]: links });
}

const update = <T extends OctaviaRecord>(record: T, changes: Partial<T>): T =>
  Object.assign(record, changes, { provisioning_status: "PENDING_UPDATE" });

function markDeleting(records: OctaviaRecord[]): Reply {
  for (const record of records) record.provisioning_status = "PENDING_DELETE";
  return NO_CONTENT;
}

/** The schemas admit nested parts anywhere, but only the creation of a balancer can store them. */
function refuseNested(part: object | undefined): void {
  if (part) refuse(500, "'dict' object has no attribute '_sa_instance_state'");
}

function changePool<T>(call: Call, id: string, work: (balancer: LoadBalancer, pool: Pool) => T): T {
  const pool = find(call, "pool", id);
  return change(call, pool.loadbalancer_id, (balancer) => work(balancer, pool));
}

function addressedMember(call: Call): Member {
  const { id, child } = call.params;
  return byId(membersOf(call.state, find(call, "pool", id)), child) ?? refuse(404, `Member ${child} not found.`);
}

/** A member that a batch leaves out is still listed for a while after the balancer is ACTIVE again. */
function retire(cloud: Cloud, member: Member): void {
  markDeleting([member]);
  schedule(cloud, 2 * cloud.delays.change, { action: "member.delete", id: member.id });
}

function setMembers(call: Call, balancer: LoadBalancer, pool: Pool): Reply {
  const wanted = parse(z.array(newMember), unwrap(call.body, "members"));
  const present = membersOf(call.state, pool);
  for (const fields of wanted) {
    if (present.some((member) => sameMember(member, fields))) checkMember(balancer, fields);
    else addMember(call, balancer, pool, fields);
  }
  const additive = /true/i.test(call.query.get("additive_only") ?? "");
  for (const member of present) {
    const fields = wanted.find((each) => sameMember(member, each));
    if (fields) update(member, { ...fields, subnet_id: member.subnet_id });
    else if (!additive) retire(call.cloud, member);
  }
  return { status: 202 };
}

const routes: Routes = {
  "GET /loadbalancers": (call) => list(call, "loadbalancers", call.state.loadBalancers, balancerView),
  "GET /loadbalancers/:id": (call) =>
    ok({ loadbalancer: balancerView(call.cloud, find(call, "load_balancer", call.params.id)) }),
  "GET /loadbalancers/:id/status": (call) => ok(statusTree(call.cloud, find(call, "load_balancer", call.params.id))),
  "GET /loadbalancers/:id/statuses": (call) => ok(statusTree(call.cloud, find(call, "load_balancer", call.params.id))),
  "POST /loadbalancers": (call) => created({ loadbalancer: populatedView(call.cloud, createBalancer(call)) }),
  "PUT /loadbalancers/:id"(call) {
    const changes = parse(balancerChanges, unwrap(call.body, "loadbalancer"));
    const { id, provisioning_status: status } = find(call, "load_balancer", call.params.id);
    if (status !== "ACTIVE") refuse(409, `Invalid state ${status} of loadbalancer resource ${id}`);
    return ok({
      loadbalancer: balancerView(
        call.cloud,
        change(call, id, (balancer) => update(balancer, changes)),
      ),
    });
  },
  "DELETE /loadbalancers/:id"(call) {
    deleteBalancer(call);
    return NO_CONTENT;
  },

  "GET /listeners": (call) => list(call, "listeners", call.state.listeners, listenerView),
  "GET /listeners/:id": (call) => ok({ listener: listenerView(call.cloud, find(call, "listener", call.params.id)) }),
  "POST /listeners"(call) {
    const { loadbalancer_id, ...fields } = parse(listenerRequest, unwrap(call.body, "listener"));
    refuseNested(fields.default_pool);
    return change(call, loadbalancer_id, (balancer) =>
      created({ listener: listenerView(call.cloud, addListener(call, balancer, fields)) }),
    );
  },
  "PUT /listeners/:id"(call) {
    const changes = parse(listenerChanges, unwrap(call.body, "listener"));
    const listener = find(call, "listener", call.params.id);
    if (changes.allowed_cidrs?.length === 0) changes.allowed_cidrs = null;
    return change(call, listener.loadbalancer_id, (balancer) => {
      checkListener(call, balancer, changes);
      return ok({ listener: listenerView(call.cloud, update(listener, changes)) });
    });
  },
  "DELETE /listeners/:id"(call) {
    const listener = find(call, "listener", call.params.id);
    return change(call, listener.loadbalancer_id, () => markDeleting([listener]));
  },

  "GET /pools": (call) => list(call, "pools", call.state.pools, poolView),
  "GET /pools/:id": (call) => ok({ pool: poolView(call.cloud, find(call, "pool", call.params.id)) }),
  "POST /pools"(call) {
    const { loadbalancer_id, listener_id, ...fields } = parse(poolRequest, unwrap(call.body, "pool"));
    refuseNested(fields.healthmonitor ?? fields.members?.[0]);
    const listener = listener_id ? find(call, "listener", listener_id) : undefined;
    const id =
      listener?.loadbalancer_id ??
      loadbalancer_id ??
      invalid("Must provide at least one of: loadbalancer_id, listener_id");
    return change(call, id, (balancer) =>
      created({ pool: poolView(call.cloud, addPool(call, balancer, fields, listener)) }),
    );
  },
  "PUT /pools/:id": (call) =>
    changePool(call, call.params.id, (balancer, pool) => {
      const changes = parse(poolChanges, unwrap(call.body, "pool"));
      checkPool(balancer, changes);
      return ok({ pool: poolView(call.cloud, update(pool, changes)) });
    }),
  "DELETE /pools/:id": (call) =>
    changePool(call, call.params.id, (_, pool) => markDeleting(partsOfPool(call.state, pool))),

  "GET /pools/:id/members": (call) =>
    list(call, "members", membersOf(call.state, find(call, "pool", call.params.id)), memberView),
  "GET /pools/:id/members/:child": (call) => ok({ member: memberView(call.cloud, addressedMember(call)) }),
  "POST /pools/:id/members": (call) =>
    changePool(call, call.params.id, (balancer, pool) =>
      created({
        member: memberView(call.cloud, addMember(call, balancer, pool, parse(newMember, unwrap(call.body, "member")))),
      }),
    ),
  "PUT /pools/:id/members": (call) =>
    changePool(call, call.params.id, (balancer, pool) => setMembers(call, balancer, pool)),
  "PUT /pools/:id/members/:child"(call) {
    const changes = parse(memberChanges, unwrap(call.body, "member"));
    const member = addressedMember(call);
    return changePool(call, member.pool_id, (balancer) => {
      checkMember(balancer, changes);
      return ok({ member: memberView(call.cloud, update(member, changes)) });
    });
  },
  "DELETE /pools/:id/members/:child"(call) {
    const member = addressedMember(call);
    return changePool(call, member.pool_id, () => markDeleting([member]));
  },

  "GET /healthmonitors": (call) => list(call, "healthmonitors", call.state.healthMonitors, monitorView),
  "GET /healthmonitors/:id": (call) =>
    ok({ healthmonitor: monitorView(call.cloud, find(call, "health_monitor", call.params.id)) }),
  "POST /healthmonitors"(call) {
    const { pool_id, ...fields } = parse(monitorRequest, unwrap(call.body, "healthmonitor"));
    return changePool(call, pool_id, (balancer, pool) =>
      created({ healthmonitor: monitorView(call.cloud, addMonitor(call, balancer, pool, fields)) }),
    );
  },
  "PUT /healthmonitors/:id"(call) {
    const changes = parse(monitorChanges, unwrap(call.body, "healthmonitor"));
    const monitor = find(call, "health_monitor", call.params.id);
    checkMonitor(monitor.type, changes);
    return changePool(call, monitor.pool_id, () =>
      ok({ healthmonitor: monitorView(call.cloud, update(monitor, changes)) }),
    );
  },
  "DELETE /healthmonitors/:id"(call) {
    const monitor = find(call, "health_monitor", call.params.id);
    return changePool(call, monitor.pool_id, () => markDeleting([monitor]));
  },

  "GET /providers": ({ cloud }) =>
    ok({ providers: cloud.profile.providers.map((name) => ({ name, description: name })) }),
  "GET /flavors": () => ok({ flavors: FLAVORS, flavors_links: [] }),
  "GET /quotas/:id"(call) {
    if (call.params.id !== call.project) refuse(403, FORBIDDEN);
    const limits = quotasOf(call.cloud, call.project);
    return ok({
      quota: { ...Object.fromEntries(ALL_KINDS.map((kind) => [kind, limits[kind]])), l7policy: -1, l7rule: -1 },
    });
  },
};

export const octavia: Service = {
  offered: (profile) => profile.providers.length > 0,
  open: {
    "GET /": ({ root, cloud: { profile } }) =>
      ok({
        versions: Array.from({ length: profile.octaviaVersion + 1 }, (_, minor) => ({
          id: `v2.${minor}`,
          status: minor === profile.octaviaVersion ? "CURRENT" : "SUPPORTED",
          links: [{ rel: "self", href: `${root}/v2` }],
        })),
      }),
  },
  routes: Object.fromEntries(
    ["v2", "v2.0"].flatMap((version) =>
      Object.entries(routes).map(([route, run]) => [route.replace(" ", ` /${version}/lbaas`), run]),
    ),
  ),
  admit: ({ cloud, token }) =>
    rolesOf(cloud, token).some(({ name }) => [cloud.profile.balancerRole, "admin"].includes(name))
      ? undefined
      : refuse(403, FORBIDDEN),
};
