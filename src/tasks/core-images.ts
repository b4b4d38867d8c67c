// kubeadm upgrades kube-proxy and CoreDNS only in `kubeadm upgrade`, which a cluster that rolls never runs.

import { checkTagsKnown } from "../bootstrap/images.ts";
import { coreImages } from "../bootstrap/kubeadm.ts";
import { plainChange } from "../cluster/changes.ts";
import { isUpgrade } from "../cluster/desired.ts";
import type { Planner } from "../cluster/task.ts";
import { findCoreImageDrift, syncCoreImages } from "../kubernetes/core-images.ts";

export const updateCoreImages: Planner = async (desired, observed) => {
  const [{ spec }, { api }] = [desired.resolved, observed];
  const { kubeProxy, coreDNS } = coreImages(spec, spec.kubernetes.version);
  const images = { kubeProxy, coreDNS };
  const drift = api.state === "up" ? await findCoreImageDrift(api.connection.kubernetes, images) : [];
  const changes = drift.map(({ name, from, to }) =>
    plainChange("update", "addon", name, "addons", { fields: [{ field: "image", from, to }] }),
  );
  return [
    {
      changes,
      problems: isUpgrade(desired, observed) ? checkTagsKnown(spec, "this upgrade leaves CoreDNS as it is") : [],
      mayHealNodes: drift.length > 0,
      run: async ({ kubernetes }) => void (await syncCoreImages(kubernetes, images)),
    },
  ];
};
