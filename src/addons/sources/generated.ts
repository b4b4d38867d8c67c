// Charts make up passwords and certificates at each rendering, and under Helm keep them with `lookup`, which finds
// nothing in `helm template`. So Davit renders again to learn what is random, and takes those values from the cluster.

import { createPrivateKey, X509Certificate } from "node:crypto";
import { compareSync, getRounds, hashSync } from "bcryptjs";
import { attempt } from "../../base/attempt.ts";
import { isMapping } from "../../base/data.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import { isBcrypt, isPEM, isUncertain, type Piece, splitGenerated, valuesIn } from "./generated-text.ts";

type Scalar = string | number;
type Path = readonly string[];
type Encoding = "base64" | "utf8";

/** The values that differ between renderings, by their field's name and their first rendering. */
export type Generated = ReadonlyMap<string, { pieces: Piece[]; encoding: Encoding }>;

/** An object as rendered, and as the cluster has it. */
interface Pair {
  object: KubeObject;
  live?: KubeObject;
}

/** A random value of this rendering, and the one that the cluster has in its place. */
type Match = readonly [fresh: string, kept: string];

const keyOf = (path: Path, value: Scalar): string => `${path.at(-1)} ${value}`;
const decode = (value: Scalar, encoding: Encoding): string => Buffer.from(String(value), encoding).toString("latin1");
const encode = (text: string, encoding: Encoding): string => Buffer.from(text, "latin1").toString(encoding);

/** Renders a chart as often as it takes to tell what is random in it. */
export async function renderAndCompare(
  render: () => Promise<KubeObject[]>,
): Promise<{ objects: KubeObject[]; generated: Generated }> {
  const [objects, second] = [await render(), await render()];
  const generated = findGenerated(objects, [second]);
  if (![...generated.values()].some(({ pieces }) => isUncertain(pieces))) return { objects, generated };
  return { objects, generated: findGenerated(objects, [second, await render(), await render()]) };
}

function findGenerated(first: readonly KubeObject[], others: readonly KubeObject[][]): Generated {
  const found = new Map<string, { first: string; others: string[]; encoding: Encoding }>();
  for (const rendering of others) {
    for (const [index, object] of first.entries()) {
      mapScalars(object, rendering[index], [], (value, other, path) => {
        if (other === undefined || other === value) return value;
        const isEncoded = (object.kind === "Secret" && path[0] === "data") || isPEM(decode(value, "base64"));
        const encoding = isEncoded ? "base64" : "utf8";
        const key = keyOf(path, value);
        const seen = new Set(found.get(key)?.others).add(decode(other, encoding));
        found.set(key, { first: decode(value, encoding), others: [...seen], encoding });
        return value;
      });
    }
  }
  return new Map(
    [...found].map(([key, each]) => [
      key,
      { pieces: splitGenerated(each.first, each.others), encoding: each.encoding },
    ]),
  );
}

export function hasGenerated(object: KubeObject, generated: Generated): boolean {
  let found = false;
  if (generated.size === 0) return found;
  mapScalars(object, undefined, [], (value, _, path) => {
    found ||= generated.has(keyOf(path, value));
    return value;
  });
  return found;
}

/**
 * The objects with the generated values that the cluster has. `updatedAt` is the time of an update, which renews what
 * follows from the chart's values although it is random.
 */
export function keepGenerated(pairs: readonly Pair[], generated: Generated, updatedAt?: number): KubeObject[] {
  if (generated.size === 0) return pairs.map(({ object }) => object);
  const rewrite = (choose: (fresh: string, kept: string | undefined) => string): KubeObject[] =>
    pairs.map(({ object, live }) => {
      const rewritten = mapScalars(object, live && withStringData(live), [], (value, present, path) => {
        const found = generated.get(keyOf(path, value));
        // Charts put checksums there, so that an update restarts their pods.
        const restarts = updatedAt !== undefined && path.join(".").includes("template.metadata.annotations.");
        if (!found || restarts) return value;
        const { pieces, encoding } = found;
        const kept = present === undefined ? [] : valuesIn(decode(present, encoding), pieces);
        const parts = pieces.map((piece, at) => (typeof piece === "string" ? piece : choose(piece.random, kept[at])));
        const text = encode(parts.join(""), encoding);
        return typeof value === "number" ? Number(text) : text;
      });
      return rewritten as KubeObject;
    });

  const [all, matches] = [new Set<string>(), [] as Match[]];
  rewrite((fresh, kept) => {
    all.add(fresh);
    if (kept !== undefined) matches.push([fresh, kept]);
    return fresh;
  });
  // An object that is new shares the password that the others have.
  const shared = new Map(matches);
  if (updatedAt === undefined) return rewrite((fresh, kept) => kept ?? shared.get(fresh) ?? fresh);
  const renewed = new Map([
    ...[...all].filter(isBcrypt).map((hash): Match => [hash, hashFor(hash, shared)]),
    ...certificatesToRenew([...all], matches, updatedAt).map((text): Match => [text, text]),
  ]);
  return rewrite((fresh, kept) => renewed.get(fresh) ?? kept ?? shared.get(fresh) ?? fresh);
}

/** A hash has a random salt, and yet must follow its password: one that is kept, or the user's, which may have changed. */
function hashFor(fresh: string, kept: ReadonlyMap<string, string>): string {
  const [, password] = [...kept].find(([each]) => !isBcrypt(each) && !isPEM(each) && compareSync(each, fresh)) ?? [];
  if (password === undefined) return fresh;
  const earlier = kept.get(fresh) ?? "";
  return isBcrypt(earlier) && compareSync(password, earlier) ? earlier : hashSync(password, getRounds(fresh));
}

/** None, or all with their keys, since a chart seldom stores the key with which its authority could sign another. */
function certificatesToRenew(fresh: readonly string[], matches: readonly Match[], now: number): string[] {
  const certificates = fresh.filter((each) => each.startsWith("-----BEGIN CERTIFICATE-----"));
  const keys = fresh.filter((key) => certificates.some((certificate) => isKeyOf(certificate, key)));
  const kept = (text: string): string[] => {
    const found = matches.filter(([each]) => each === text).map(([, value]) => value);
    return found.length > 0 ? found : [text];
  };
  const stillHolds = (relation: typeof isKeyOf, a: string, b: string): boolean =>
    !relation(a, b) || kept(a).every((keptA) => kept(b).every((keptB) => relation(keptA, keptB)));
  const serves = (certificate: string): boolean =>
    kept(certificate).every((each) => canStandFor(each, certificate, now)) &&
    keys.every((key) => stillHolds(isKeyOf, certificate, key)) &&
    certificates.every((issuer) => stillHolds(isSignedBy, certificate, issuer));
  return certificates.every(serves) ? [] : [...certificates, ...keys];
}

const isKeyOf = (certificate: string, key: string): boolean =>
  holds(() => new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key)));

const isSignedBy = (certificate: string, issuer: string): boolean =>
  holds(() => new X509Certificate(certificate).verify(new X509Certificate(issuer).publicKey));

/** Whether it has the same names, and a third of its life left. */
function canStandFor(kept: string, fresh: string, now: number): boolean {
  return holds(() => {
    const [old, wanted] = [new X509Certificate(kept), new X509Certificate(fresh)];
    const [from, to] = [Date.parse(old.validFrom), Date.parse(old.validTo)];
    return old.subject === wanted.subject && old.subjectAltName === wanted.subjectAltName && to - now > (to - from) / 3;
  });
}

/** The cluster may have anything where a certificate belongs. */
const holds = (check: () => boolean): boolean => attempt(check) ?? false;

/** A Secret's `stringData` is stored as `data`. */
function withStringData(live: KubeObject): KubeObject {
  if (live.kind !== "Secret") return live;
  const texts = Object.entries(live.data ?? {}).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]);
  return { ...live, stringData: Object.fromEntries(texts) };
}

/** Maps each text and number, beside its counterpart in another object. Items of lists are paired by name, or by place. */
function mapScalars(
  value: unknown,
  other: unknown,
  path: Path,
  map: (value: Scalar, other: Scalar | undefined, path: Path) => Scalar,
): unknown {
  if (typeof value === "string" || typeof value === "number") {
    return map(value, typeof other === typeof value ? (other as Scalar) : undefined, path);
  }
  if (Array.isArray(value)) {
    const others = Array.isArray(other) ? other : [];
    const counterpart = (item: { name?: unknown } | null, index: number): unknown =>
      item?.name ? others.find((each) => each?.name === item.name) : others[index];
    return value.map((item, index) => mapScalars(item, counterpart(item, index), path, map));
  }
  if (!isMapping(value)) return value;
  const inner = Object.entries(value).map(([name, each]) => [
    name,
    mapScalars(each, isMapping(other) ? other[name] : undefined, [...path, name], map),
  ]);
  return Object.fromEntries(inner);
}
