// Which extension of Neutron and which version of Octavia's or Nova's API each field needs.

import { error, type FieldPath, fieldName, warning } from "../base/problems.ts";
import { isOVN } from "../resources/listener.ts";
import type { Spec } from "../spec/cluster.ts";
import { isHeldAddress } from "../spec/network.ts";
import { pathOf, poolsOf } from "../spec/pools.ts";
import { checkExtension, type Inquiry, unchecked } from "./refs.ts";

/** A field that is set, what it needs, and what to do without that. */
type Need<What> = [path: FieldPath, what: What, hint: string];

const REMOVE = "Remove it.";
const TAGS = "standard-attr-tag";
const endpoint = (...fields: string[]): FieldPath => ["spec", "endpoint", ...fields];
const when = <What>(isSet: unknown, ...need: Need<What>): Need<What>[] => (isSet ? [need] : []);

/** Those that depend on the network, such as `router`, are checked where that is resolved. */
function extensionsFor(spec: Spec): Need<string>[] {
  const { existingPort, floatingIP } = spec.endpoint;
  const marks = "Davit must tag the resources that you supply.";
  return [
    [
      ["spec"],
      "standard-attr-description",
      "Davit identifies its resources by their descriptions. Ask the cloud's operator.",
    ],
    ...when(spec.tags.length, ["spec", "tags"], TAGS, REMOVE),
    ...when(existingPort, endpoint("existingPort"), TAGS, `${marks} Free the address, and name it in fixedIP.`),
    ...when(isHeldAddress(floatingIP), endpoint("floatingIP"), TAGS, `${marks} Let Davit allocate an address instead.`),
    ...poolsOf(spec).flatMap((pool) => [
      ...when(pool.allowedAddressPairs?.length, pathOf(pool, "allowedAddressPairs"), "allowed-address-pairs", REMOVE),
      ...(pool.networks ?? []).flatMap(({ vnicType }, index) =>
        when(vnicType, [...pathOf(pool, "networks"), index, "vnicType"], "binding", REMOVE),
      ),
    ]),
  ];
}

/** By the N of 2.N. */
function octaviaVersionsFor(
  { tags, endpoint: { type, allowedCIDRs, loadBalancer } }: Spec,
  provider: string,
): Need<number>[] {
  if (type !== "loadBalancer") return [];
  const otherType = "Set spec.endpoint.type to vip, node or external.";
  return [
    ...when(tags.length, ["spec", "tags"], 5, REMOVE),
    ...when(loadBalancer.flavorID, endpoint("loadBalancer", "flavorID"), 6, REMOVE),
    // Under OVN the security groups hold the ranges.
    ...when(allowedCIDRs?.length && !isOVN(provider), endpoint("allowedCIDRs"), 12, otherType),
    ...when(loadBalancer.zone, endpoint("loadBalancer", "zone"), 14, REMOVE),
  ];
}

interface Question {
  spec: Spec;
  /** The file with which the cluster got its machines. What that needed, the cloud has. */
  applied?: Spec;
  provider: string;
}

export async function checkCapabilities(inquiry: Inquiry, { spec, applied, provider }: Question): Promise<void> {
  function unproven<What>(needsOf: (spec: Spec) => Need<What>[]): Need<What>[] {
    const proven = applied ? needsOf(applied).map(([, what]) => what) : [];
    // Several pools may have a field from one line of machineDefaults.
    const byField = new Map(needsOf(spec).map((need) => [fieldName(need[0]), need]));
    return [...byField.values()].filter(([, what]) => !proven.includes(what));
  }
  await Promise.all([
    checkNeutron(inquiry, unproven(extensionsFor)),
    checkOctavia(
      inquiry,
      unproven((each) => octaviaVersionsFor(each, provider)),
      !applied && spec.endpoint.type === "loadBalancer",
    ),
    spec.tags.length > 0 && !applied?.tags.length && checkServerTags(inquiry),
  ]);
}

async function checkNeutron(inquiry: Inquiry, needs: Need<string>[]): Promise<void> {
  for (const [path, alias, hint] of needs) {
    // Before Queens, tags were the extension tag-ext.
    if (alias !== TAGS || !(await inquiry.os.neutron.extensions()).has("tag-ext"))
      await checkExtension(inquiry, alias, path, hint);
  }
}

async function checkOctavia({ os, problems }: Inquiry, ofFields: Need<number>[], isNew: boolean): Promise<void> {
  if (!os.has("load-balancer")) return;
  // A listener's timeouts came in the same release as the list of providers, so most clouds need not be asked.
  const mayLackTimeouts = isNew && (await os.octavia.providers()).length === 0;
  const needs = [...when(mayLackTimeouts, endpoint("type"), 1, "Set it to vip, node or external."), ...ofFields];
  if (needs.length === 0) return;
  const newest = await os.octavia.version();
  if (newest === undefined) return void problems.push(unchecked("version of Octavia"));
  for (const [path, minor, hint] of needs.filter(([, minor]) => minor > newest)) {
    const message = `${fieldName(path)} needs version 2.${minor} of Octavia's API, and this cloud has 2.${newest}.`;
    problems.push(error("api-too-old", message, { hint, path }));
  }
}

/** Davit finds its servers without tags too. */
async function checkServerTags({ os, problems }: Inquiry): Promise<void> {
  if (await os.nova.supports("2.52")) return;
  const message = "The servers do not get spec.tags, which needs version 2.52 of Nova's API.";
  problems.push(warning("api-too-old", message, { hint: "Label them with `metadata`.", path: ["spec", "tags"] }));
}
