// The way back for what an export had to put in an annotation.

import { isDeepStrictEqual } from "node:util";
import { attempt } from "../../../base/attempt.ts";
import { apiServerAdditions } from "../../../bootstrap/api-server.ts";
import { kubernetes as kubernetesSchema } from "../../../spec/kubernetes.ts";
import { entriesAt, isPlainMapping, listAt, type Mapping, overlay, textAt, valueAt } from "../../data.ts";
import { ASSUMED_CLOUD, SETTINGS } from "../names.ts";
import type { Field } from "./field.ts";

export function settingsOf(object: Field): Mapping {
  const annotation = object.at("metadata.annotations").child(SETTINGS);
  const settings: unknown = attempt(() => JSON.parse(annotation.text() ?? "{}"));
  if (isPlainMapping(settings)) return settings;
  annotation.refuse("Export the cluster again, or remove the annotation.", "is not a JSON object");
  return {};
}

export function withPoolSettings(pool: Mapping, { mountPaths, defaultTaints, ...settings }: Mapping): Mapping {
  const volumes = listAt(pool, "volumes").map((volume) =>
    overlay(volume, { mountPath: valueAt(mountPaths, textAt(volume, "name")) }),
  );
  const taints = defaultTaints && listAt(pool, "taints").length === 0 ? undefined : pool.taints;
  return overlay({ ...pool, volumes, taints }, settings) as Mapping;
}

/** Lays the settings over a spec, and removes what the export wrote to have their effect under Cluster API. */
export function withSettings(spec: Mapping, { cloud, addedNames, ...settings }: Mapping): Mapping {
  const merged = overlay(spec, settings) as Mapping;
  const features = kubernetesSchema.pick({ audit: true, oidc: true }).loose().safeParse(merged.kubernetes);
  const added = apiServerAdditions(features.data ?? {});
  const apiServer = valueAt(merged, "kubernetes", "apiServer");
  const hosts = listAt(addedNames);
  const without = (items: unknown[], key: string, own: readonly unknown[]): unknown[] =>
    items.filter((item) => !own.some((each) => isDeepStrictEqual(valueAt(each, key), valueAt(item, key))));

  const flags = entriesAt(apiServer, "extraArgs").filter(([name, value]) => added.extraArgs[name] === value);
  const cleaned = overlay(merged, {
    kubernetes: {
      apiServer: {
        extraArgs: Object.fromEntries(flags.map(([name]) => [name, null])),
        extraVolumes: without(listAt(apiServer, "extraVolumes"), "name", added.extraVolumes),
        certSANs: listAt(apiServer, "certSANs").filter((name) => !hosts.includes(name)),
      },
    },
    controlPlane: { files: without(listAt(merged, "controlPlane", "files"), "path", added.files) },
  }) as Mapping;
  return cloud === null && cleaned.cloud === ASSUMED_CLOUD ? { ...cleaned, cloud: undefined } : cleaned;
}
