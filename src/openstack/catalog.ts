import { z } from "zod";
import { listed } from "../base/listed.ts";
import { failure } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import type { CloudConfig } from "./config.ts";
import { titleOf } from "./errors.ts";
import { list, text } from "./fields.ts";

export const catalogEntries = list(
  z.object({ type: text, endpoints: list(z.object({ interface: text, region: text, region_id: text, url: text })) }),
).transform((services) =>
  services.flatMap(({ type, endpoints }) =>
    endpoints.map((endpoint) => ({ ...endpoint, type, region: endpoint.region_id || endpoint.region })),
  ),
);

type Entries = z.output<typeof catalogEntries>;

/** The types under which a service may be listed, the likeliest to be the right version first. */
const ALIASES: Readonly<Record<string, readonly string[]>> = {
  "block-storage": ["volumev3", "block-storage", "block-store", "volume"],
};

/** From a catalog's URL to the one that paths are added to; undefined if it is of a version that Davit does not speak. */
const ROOTS: Readonly<Record<string, (url: string, projectID: string) => string | undefined>> = {
  network: (url) => `${url.replace(/\/v2(\.0)?$/, "")}/v2.0`,
  image: (url) => `${url.replace(/\/v[12](\.\d+)?$/, "")}/v2`,
  "load-balancer": (url) => (/\/v2(\.0)?$/.test(url) ? `${url}/lbaas` : `${url}/v2/lbaas`),
  compute: (url) => (/\/v2(\.\d+)?(\/[^/]+)?$/.test(url) ? url : `${url}/v2.1`),
  "block-storage": (url, projectID) => {
    if (/\/v[12](\/[^/]+)?$/.test(url)) return undefined;
    // The project's id is optional only since Yoga, and understood always.
    return /\/v3\/[^/]+$/.test(url) ? url : `${url.replace(/\/v3$/, "")}/v3/${projectID}`;
  },
};

export interface Catalog {
  region: string;
  find(type: string): string | undefined;
  require(type: string): string;
}

/** The services of one region, at one interface. */
export function catalogOf(entries: Entries, config: CloudConfig, projectID: string): Catalog {
  const region = chooseRegion(entries, config);
  const typesOf = (type: string): readonly string[] => ALIASES[type] ?? [type];
  const regionOf = (type: string): string => config.services?.[type]?.region ?? region;
  const interfaceOf = (type: string): string => config.services?.[type]?.interface ?? config.interface;
  const inRegion = (type: string): Entries =>
    [regionOf(type), ""].flatMap((where) =>
      typesOf(type).flatMap((alias) => entries.filter((entry) => entry.type === alias && entry.region === where)),
    );

  function find(type: string): string | undefined {
    if (type === "identity") return config.authURL;
    const overrides = typesOf(type).flatMap((alias) => config.endpointOverrides[alias] ?? []);
    const offered = inRegion(type).flatMap((entry) => (entry.interface === interfaceOf(type) ? entry.url : []));
    return [...overrides, ...offered]
      .map((url) => url.replace(/[%$]\((project|tenant)_id\)s/g, projectID).replace(/\/+$/, ""))
      .filter((url) => /^https?:\/\/[^?#]+$/i.test(url) && URL.canParse(url))
      .map((url) => (ROOTS[type] ? ROOTS[type](url, projectID) : url))
      .find(Boolean);
  }

  function missing(type: string): never {
    const others = [...new Set(inRegion(type).map((entry) => entry.interface))].filter((i) => i !== interfaceOf(type));
    const where = `${interfaceOf(type)} endpoint${regionOf(type) && ` in region ${regionOf(type)}`}`;
    throw failure("service-missing", `Cloud "${config.name}" has no ${where} for ${titleOf(type)} (${type}).`, {
      hint: others.length
        ? `Set \`interface\` in your credentials to ${others.join(" or ")}.`
        : `If the service exists, give its URL as \`${type.replaceAll("-", "_")}_endpoint_override\` in clouds.yaml.`,
    });
  }

  return { region, find, require: (type) => find(type) ?? missing(type) };
}

function chooseRegion(entries: Entries, { region, name }: CloudConfig): string {
  const regionsOf = (some: Entries): string[] => [...new Set(some.map((entry) => entry.region))].filter(Boolean).sort();
  const all = regionsOf(entries);
  if (region) {
    if (all.length === 0 || all.includes(region)) return region;
    throw failure("region-not-found", `Cloud "${name}" has no region "${region}".`, { hint: didYouMean(region, all) });
  }

  // Keystone and Swift often have regions of their own, in which no cluster could be built.
  const useful = regionsOf(entries.filter(({ type }) => type === "compute" || type === "network"));
  const candidates = useful.length > 0 ? useful : all;
  if (candidates.length <= 1) return candidates[0] ?? "";
  throw failure("region-ambiguous", `Cloud "${name}" has several regions: ${listed(candidates, 40)}.`, {
    hint: "Name one as spec.region in the cluster file, as `region_name` in clouds.yaml, or in OS_REGION_NAME.",
  });
}
