// These read the pools field by field, not through `poolsOf`, so that one invalid field hides no other mistake.
import type { Spec } from "../cluster.ts";
import { CONTROL_PLANE, mostIn, serverGroupOf } from "../pools.ts";
import { compareVersions, minorOf } from "../units.ts";
import { type CheckProblems, pools, refuse, repeats, type SpecCheck } from "./check.ts";
import { supported } from "./kubernetes.ts";

const MOST_SKEW = 3;
const MOST_WORKERS = 5000;

function* required(spec: Spec, key: "image" | "flavor"): CheckProblems {
  if (spec.machineDefaults[key] !== undefined) return;
  const all = [...pools(spec)];
  const lacking = all
    .filter(([pool]) => pool[key] === undefined && !(key === "flavor" && pool.autoscaling?.flavors?.length))
    .map(([, path]) => path);
  const hint = `Name one of those that \`openstack ${key} list\` shows, in spec.machineDefaults or in each pool.`;
  for (const path of lacking.length === all.length ? [["machineDefaults"]] : lacking) {
    yield refuse("field-missing", [...path, key], "is not set", hint);
  }
}

function* names({ workers }: Spec): CheckProblems {
  const written = workers.map((pool) => pool.name);
  // A dot becomes a dash in the name of a machine.
  for (const index of repeats([CONTROL_PLANE, ...written].map((name) => name.replaceAll(".", "-")))) {
    const name = written[index - 1];
    const owner = name?.replaceAll(".", "-") === CONTROL_PLANE ? "the control plane" : "an earlier pool";
    const complaint = `is "${name}", which gives its machines the same names as ${owner}`;
    yield refuse("entry-duplicated", ["workers", index - 1, "name"], complaint, "Give each pool a name of its own.");
  }
}

function* size({ workers }: Spec): CheckProblems {
  const total = workers.reduce((sum, pool) => sum + mostIn(pool), 0);
  if (total <= MOST_WORKERS) return;
  const hint = `Kubernetes supports ${MOST_WORKERS} nodes. Split them over several clusters.`;
  yield refuse("field-invalid", ["workers"], `has ${total} machines in all`, hint);
}

function* skew({ workers, kubernetes }: Spec, now?: number): CheckProblems {
  for (const [index, { version }] of workers.entries()) {
    if (!version || version === kubernetes.version) continue;
    const path = ["workers", index, "version"];
    if (compareVersions(version, kubernetes.version) > 0) {
      const complaint = `(${version}) is newer than the control plane (${kubernetes.version})`;
      yield refuse("version-skew", path, complaint, "Raise spec.kubernetes.version first.");
    } else if (minorOf(kubernetes.version) - minorOf(version) > MOST_SKEW) {
      const complaint = `(${version}) is more than ${MOST_SKEW} minor versions behind ${kubernetes.version}`;
      yield refuse("version-skew", path, complaint, `Use 1.${minorOf(kubernetes.version) - MOST_SKEW} or later.`);
    } else {
      yield* supported(version, path, now);
    }
  }
}

function* serverGroups(spec: Spec): CheckProblems {
  const first = new Map<string, { pool: string; policy: string }>();
  for (const [settings, path] of pools(spec)) {
    const group = serverGroupOf(spec.machineDefaults, settings);
    if (group === false || !group.name) continue;
    const pool = settings.name ?? CONTROL_PLANE;
    const earlier = first.get(group.name) ?? { pool, policy: group.policy };
    first.set(group.name, earlier);
    if (earlier.policy === group.policy) continue;
    yield refuse(
      "server-group-conflict",
      [...path, "serverGroup"],
      `gives group "${group.name}" two policies: ${earlier.policy} in pool "${earlier.pool}", ${group.policy} in "${pool}"`,
      "Give both pools the same policy, or a group each.",
    );
  }
}

export const poolChecks: SpecCheck[] = [
  (spec) => required(spec, "image"),
  (spec) => required(spec, "flavor"),
  names,
  size,
  skew,
  serverGroups,
];
