import { type PrepareInputs, prepareAddons } from "./prepare.ts";

/** Davit's own add-ons alone, which need no checkout and, without the CNI, no download. The others stay as they are. */
export async function prepareOwnAddons(inputs: PrepareInputs, withCNI = false): ReturnType<typeof prepareAddons> {
  const { source } = inputs;
  const { spec } = source.cluster;
  const addons = { ...spec.addons, manifests: [], cni: withCNI ? spec.addons.cni : ("none" as const) };
  const cluster = { ...source.cluster, spec: { ...spec, addons } };
  const { prepared, problems } = await prepareAddons({ ...inputs, source: { ...source, cluster } });
  return { prepared: { ...prepared, spec, leavesOthers: true }, problems };
}
