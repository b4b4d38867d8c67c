import { error } from "../base/problems.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { providerForServices } from "../preflight/endpoint.ts";
import type { Spec } from "../spec/cluster.ts";
import type { CloudAbilities } from "./catalog/cloud-conf.ts";
import { ADDONS_FIELD, type Findings } from "./findings.ts";

export async function readAbilities(spec: Spec, os: OpenStack, findings: Findings): Promise<CloudAbilities> {
  const { cloudController, cinderCSI } = spec.addons;
  const balances = cloudController !== "none" && os.has("load-balancer");
  const [provider, sharedZones = false] = await Promise.all([
    balances
      ? findings.attempt([...ADDONS_FIELD, "cloudController"], () => chooseProvider(spec, os, findings))
      : undefined,
    cinderCSI &&
      os.has("block-storage") &&
      findings.attempt([...ADDONS_FIELD, "cinderCSI"], () => checkSharedZones(os)),
  ]);
  return { ...provider, sharedZones };
}

async function chooseProvider(
  spec: Spec,
  os: OpenStack,
  findings: Findings,
): Promise<Omit<CloudAbilities, "sharedZones">> {
  const offered = await os.octavia.providers();
  const named = spec.addons.cloudConfig.loadBalancer["lb-provider"];
  if (named && offered.length > 0 && !offered.includes(named)) {
    findings.add(
      error("provider-not-found", `Octavia has no provider "${named}".`, {
        hint: `It has ${offered.join(", ")}.`,
        path: [...ADDONS_FIELD, "cloudConfig", "loadBalancer", "lb-provider"],
      }),
    );
  }
  const chosen = providerForServices(spec, offered);
  if (chosen) return { loadBalancerProvider: chosen };
  return { loadBalancerProvider: offered.find((name) => !name.startsWith("noop")) ?? "amphora", providerIsGuess: true };
}

async function checkSharedZones(os: OpenStack): Promise<boolean> {
  const [compute, storage] = await Promise.all([os.nova.zones(), os.cinder.zones()]);
  return compute.every((zone) => storage.some(({ name }) => name === zone.name));
}

export async function checkStorage(spec: Spec, os: OpenStack, findings: Findings): Promise<void> {
  if (!os.has("block-storage")) {
    const details = { hint: "Set `addons.cinderCSI: false`.", path: [...ADDONS_FIELD, "cinderCSI"] };
    return findings.add(error("service-missing", "Cinder CSI needs Cinder, which this cloud lacks.", details));
  }
  const lookUps = { type: () => os.cinder.types.list(), zone: () => os.cinder.zones() };
  for (const field of ["type", "zone"] as const) {
    const wanted = spec.addons.storageClass[field];
    const path = [...ADDONS_FIELD, "storageClass", field];
    const known = wanted ? await findings.attempt<{ id?: string; name: string }[]>(path, lookUps[field]) : undefined;
    if (!known || known.some(({ id, name }) => name === wanted || id === wanted)) continue;
    const hint = `It has ${known.map(({ name }) => name).join(", ")}.`;
    findings.add(error(`volume-${field}-not-found`, `Cinder has no volume ${field} "${wanted}".`, { hint, path }));
  }
}
