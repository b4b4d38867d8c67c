// While a run replaces machines, a pool has more or fewer than its size, and for an autoscaled pool no file gives that.
// So before each step the run notes the size here, for whoever finishes if it is cut off.
import { z } from "zod";
import { HOUR } from "../base/clock.ts";
import { parseJSON } from "../base/data.ts";
import type { Kubernetes } from "./connect.ts";

const METADATA = { name: "davit-sizes", namespace: "kube-system" };
const PATH = `/api/v1/namespaces/${METADATA.namespace}/configmaps/${METADATA.name}`;
/** By then the autoscaler has removed what was spare and added what was lacking, so the machines tell the size. */
const LIFETIME = HOUR;

const count = z.int().min(0);
const sizeNote = z.object({
  size: count,
  /** The highest number that a machine had had. */
  last: count,
  /** How many machines were to follow that one at once. */
  coming: count,
});

const datedNote = sizeNote.extend({ at: z.number() });

export type SizeNote = z.output<typeof sizeNote>;
/** By pool. */
export type SizeNotes = ReadonlyMap<string, SizeNote>;

export async function readSizeNotes(k: Kubernetes): Promise<SizeNotes> {
  const { data = {} } = (await k.get<{ data?: Record<string, string> }>(PATH)) ?? {};
  return new Map(
    Object.entries(data).flatMap(([pool, text]) => {
      const note = datedNote.safeParse(parseJSON(text)).data;
      return note && k.clock.now() - note.at < LIFETIME ? [[pool, note]] : [];
    }),
  );
}

export async function writeSizeNotes(k: Kubernetes, notes: SizeNotes): Promise<void> {
  const all = [...(await readSizeNotes(k)), ...notes];
  const data = Object.fromEntries(all.map(([pool, note]) => [pool, JSON.stringify({ at: k.clock.now(), ...note })]));
  await k.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: METADATA, data });
}
