// A cluster routes its own ranges to itself, so its pods cannot reach a service of the cloud whose address lies in one.

import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { contains } from "../base/addresses.ts";
import { error, type FieldPath, fieldName } from "../base/problems.ts";
import { type Environment, proxyFor } from "../net/proxy.ts";
import { titleOf } from "../openstack/errors.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Inquiry } from "./refs.ts";

/** Every plan has called these, so looking their names up asks DNS nothing new. */
const CALLED = ["identity", "compute", "network"] as const;
const SERVICES = [...CALLED, "load-balancer", "block-storage"] as const;

/** For a new cluster, since the ranges cannot change later. */
export async function checkCloudAddresses({ os, problems }: Inquiry, spec: Spec, env: Environment): Promise<void> {
  const { cloudController, cinderCSI } = spec.addons;
  if (!cinderCSI && (cloudController === "none" || cloudController === "hosted")) return;
  const services = await Promise.all(
    SERVICES.filter((type) => os.has(type)).map(async (type) => {
      const url = new URL(os.service(type).url);
      const mayLookUp = CALLED.some((each) => each === type) && !proxyFor(url, env);
      return { type, url, addresses: await lookUpAddresses(url, mayLookUp) };
    }),
  );
  const ranges: [FieldPath, readonly string[]][] = [
    [["spec", "kubernetes", "podCIDRs"], spec.kubernetes.podCIDRs],
    [["spec", "kubernetes", "serviceCIDRs"], spec.kubernetes.serviceCIDRs],
    [["spec", "network", "cidrs"], spec.network.existing ? [] : (spec.network.cidrs ?? [])],
  ];
  for (const [path, range] of ranges.flatMap(([path, all]) => all.map((range) => [path, range] as const))) {
    const isCovered = (address: string): boolean => contains(range, address);
    const hidden = services.find(({ addresses }) => addresses.some(isCovered));
    if (!hidden) continue;
    const endpoint = `${titleOf(hidden.type)}'s endpoint ${hidden.url.origin}`;
    const message = `${fieldName(path)} (${range}) covers ${hidden.addresses.find(isCovered)}, the address of ${endpoint}, so the cluster could not reach it.`;
    problems.push(error("range-conflict", message, { hint: "Choose a range that the cloud does not use.", path }));
  }
}

async function lookUpAddresses({ hostname }: URL, mayLookUp: boolean): Promise<string[]> {
  const host = hostname.replace(/^\[|\]$/g, "");
  if (isIP(host)) return [host];
  const found = mayLookUp ? await lookup(host, { all: true }).catch(() => []) : [];
  return found.map(({ address }) => address);
}
