// Everything in the cloud but the machines: network, firewall, endpoint and bastion.

import { type Problem, warning } from "../base/problems.ts";
import { changeOf } from "../cluster/changes.ts";
import type { Planner } from "../cluster/task.ts";
import { floatingIP } from "../resources/floating-ip.ts";
import { machineOf } from "../resources/marker.ts";
import type { ClusterRecord } from "../store/record.ts";

/** Where a first boot or a restore makes machines, it makes these on the way, so that nothing waits for the balancer. */
export const convergeCloud: Planner = (desired, observed) => {
  const { leaving, adding } = desired.intents;
  const moving = new Set([...leaving, ...adding].map(({ name }) => name));
  const steps = desired.steps.filter(({ key }) => !moving.has(machineOf(key)));
  const needsAddress = steps.some(
    ({ kind, key, action }) => kind === floatingIP && key === "endpoint" && action === "create",
  );
  return [
    {
      changes: steps.map((step) => changeOf(step, observed.record.name)),
      problems: needsAddress && observed.api.state !== "absent" ? [floatingIPLost(observed.record)] : [],
      async run(cluster) {
        if (observed.api.state === "up" || moving.size === 0) await cluster.converge();
      },
    },
  ];
};

function floatingIPLost({ pinned }: ClusterRecord): Problem {
  const message = `The floating IP ${pinned.floatingIP} is gone, and the cloud may give another address.`;
  return warning("floating-ip-lost", message, {
    hint: "If the address changes, run `davit replace CLUSTER control-plane` to update the API's certificates, and issue new kubeconfigs.",
  });
}
