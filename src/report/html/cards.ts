// What the picture shows, apart from where it goes.
import type { Action, Change, MachineStatus, Topology } from "../../cluster/results.ts";
import { healthOf, SIGNS, spelt } from "../words.ts";

export interface Card {
  name: string;
  detail: string;
  /** Its change or health in words, so that colour is not the only sign. */
  state: string;
  tone: Action | "unchanged" | ReturnType<typeof healthOf>;
  /** More, for a tooltip. */
  note?: string;
}

type Mark = Pick<Card, "state" | "tone" | "note">;

export interface Scene {
  outside?: Card;
  router?: Card;
  floatingIP?: Card;
  network: Card;
  endpoint: Card;
  bastion?: Card;
  zones: string[];
  /** The machines of a server group or, without one, of a pool: a list for each zone. */
  bands: { title: string; cells: Card[][] }[];
}

/** With `changes` it is coloured by change, and without by health. `done` puts them in the past. */
export function sceneOf(topology: Topology, changes?: readonly Change[], done = false): Scene {
  const { endpoint, network, router, externalNetwork, loadBalancer, bastion, serverGroups } = topology;

  const markOf = (action: Action, note?: string): Mark => ({
    state: `${SIGNS[action]} ${action}${done ? "d" : ""}`,
    tone: action,
    note,
  });
  function marked(matches: (change: Change) => boolean): Mark {
    const change = changes?.find(matches);
    return change ? markOf(change.action, change.reason) : { state: changes ? "unchanged" : "", tone: "unchanged" };
  }
  const ofKind = (kind: string): Mark => marked((change) => change.kind === kind);

  function machineCard(machine: MachineStatus): Card {
    const { name, address, version, state, node, etcd, fault } = machine;
    const health = [state === "ACTIVE" ? node : state, etcd && `etcd ${etcd}`].filter(Boolean).join(", ");
    const detail = [version, address].filter(Boolean).join(" ");
    if (!changes) return { name, detail, state: health, tone: healthOf(machine), note: fault };
    const own = marked((change) => change.kind === "machine" && change.name === name);
    // A successor has no change of its own: the replacement of its predecessor names it.
    const isSuccessor = changes.some(
      ({ action, summary }) => action === "replace" && summary?.split(" ").includes(name),
    );
    return { name, detail, ...(own.tone === "unchanged" && isSuccessor ? markOf("create") : own) };
  }

  function bandOf({ serverGroup, pool }: MachineStatus): string {
    const group = serverGroups.find(({ name }) => name === serverGroup);
    return group ? `${group.pools.join(", ")} · server group, ${group.policy}\n${group.name}` : pool;
  }

  const { machines } = topology;
  const zones = [...new Set(machines.map(({ zone }) => zone ?? ""))].sort();
  const floating = ofKind("floatingIP");
  const balancerHealth = !changes && loadBalancer?.state;
  return {
    outside: externalNetwork
      ? { name: externalNetwork.name, detail: "external network", state: "", tone: "unchanged" }
      : undefined,
    router: router ? { name: router.name, detail: "router", ...ofKind("router") } : undefined,
    floatingIP:
      endpoint.floatingIP || floating.tone !== "unchanged"
        ? { name: endpoint.floatingIP ?? "new address", detail: "floating IP", ...floating }
        : undefined,
    network: {
      name: network?.name ?? "network",
      detail: network?.subnets.map(({ cidr }) => cidr).join(", ") ?? "",
      ...ofKind("network"),
    },
    endpoint: {
      name: loadBalancer?.name ?? "Kubernetes API",
      detail: [loadBalancer?.provider || spelt(endpoint.type), endpoint.privateIP].filter(Boolean).join(" "),
      ...marked(({ kind, purpose }) => (loadBalancer ? kind === "loadBalancer" : purpose === "endpoint")),
      ...(balancerHealth && {
        state: balancerHealth,
        tone: balancerHealth === "ACTIVE" ? "healthy" : balancerHealth === "ERROR" ? "unhealthy" : "unknown",
      }),
      note: endpoint.url ?? undefined,
    },
    bastion: bastion
      ? { name: bastion.name, detail: bastion.address ?? "bastion", ...marked(({ purpose }) => purpose === "bastion") }
      : undefined,
    zones,
    bands: [...new Set(machines.map(bandOf))].map((key) => ({
      title: key.split("\n")[0] ?? "",
      cells: zones.map((zone) =>
        machines.filter((machine) => bandOf(machine) === key && (machine.zone ?? "") === zone).map(machineCard),
      ),
    })),
  };
}
