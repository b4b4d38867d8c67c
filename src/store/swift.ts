import { createHash } from "node:crypto";
import { z } from "zod";
import { failure } from "../base/problems.ts";
import { type ChunkSource, type Chunks, watched } from "../base/stream.ts";
import type { Reply } from "../openstack/http/transport.ts";
import { path, type Service } from "../openstack/service.ts";
import type { AgeIdentity } from "./age.ts";
import { encrypted } from "./encrypted.ts";
import { checkName, isName } from "./names.ts";
import type { Store } from "./store.ts";
import { withStreams } from "./streams.ts";

const MAX_BYTES = 2 ** 31 - 1;
const RANGE_BYTES = 4 * 2 ** 20;
const PAGE_SIZE = 1000;
const MAX_PAGES = 1000;

/** Without it, Swift answers from the first replica that it reaches, which may be behind. */
const NEWEST = { "x-newest": "true" };

const listing = z.array(z.object({ name: z.string() }));

interface Place {
  container: string;
  /** The steps of the path within the container. */
  prefix: string[];
}

/** Objects named `PREFIX/CLUSTER-ID/ENTRY`, each an age file. The container is made on the first write. */
export function swiftStore(swift: Service, place: Place, identity: AgeIdentity): Promise<Store> {
  return encrypted(objects(swift, place), identity);
}

function objects(swift: Service, { container, prefix }: Place): Store {
  const location = `swift://${[container, ...prefix].join("/")}`;
  const containerPath = path`/${container}`;
  const pathOf = (clusterID: string, entry: string): string =>
    [container, ...prefix, checkName(clusterID), checkName(entry)].map((step) => path`/${step}`).join("");

  /** The rest of each object's name below a folder, split into its steps. */
  async function listBelow(folder: string[]): Promise<string[][]> {
    const start = folder.map((step) => `${step}/`).join("");
    const names: string[] = [];
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const marker = names.at(-1);
      const query = { format: "json", prefix: start, marker, limit: PAGE_SIZE };
      const page = (await swift.find(listing, { path: containerPath, query, headers: NEWEST })) ?? [];
      names.push(...page.map(({ name }) => name));
      if (page.length < PAGE_SIZE) return names.map((name) => name.slice(start.length).split("/"));
      if (names.at(-1) === marker) break;
    }
    const hint = "Give the store a container or a prefix of its own.";
    throw failure("store-unreadable", `The listing of ${location} does not end.`, { hint });
  }

  async function put(clusterID: string, entry: string, body: Uint8Array | ChunkSource, etag?: string): Promise<Reply> {
    const headers = { "content-type": "application/octet-stream", ...(etag && { etag }) };
    const request = { method: "PUT", path: pathOf(clusterID, entry), headers, body } as const;
    let reply = await swift.request({ ...request, allow: [404] });
    if (reply.status === 404) {
      await swift.write({ method: "PUT", path: containerPath });
      reply = await swift.request(request);
    }
    if (reply.status === 201) return reply;
    throw unconfirmed(entry);
  }

  function unconfirmed(entry: string): Error {
    const hint = "Check whether a proxy answers in Swift's place, and try again.";
    return failure("store-unwritable", `Swift did not confirm the write of ${entry} to ${location}.`, { hint });
  }

  /** A stream's checksum is known only at its end, so Swift's is compared afterwards. */
  async function writeChunks(clusterID: string, entry: string, source: ChunkSource): Promise<void> {
    // A refusal for want of the container would come in the middle of the upload, as a cut connection.
    const { status } = await swift.request({
      path: containerPath,
      query: { format: "json", limit: 1 },
      allow: [403, 404],
    });
    if (status === 404) await swift.write({ method: "PUT", path: containerPath });
    let md5 = createHash("md5");
    const { headers } = await put(clusterID, entry, () => {
      const ofThisTry = createHash("md5");
      md5 = ofThisTry;
      return watched(source(), (chunk) => ofThisTry.update(chunk));
    });
    if (headers.etag?.includes(md5.digest("hex"))) return;
    await store.remove(clusterID, entry);
    throw unconfirmed(entry);
  }

  /** A range at a time, so that a cut connection costs only that range. */
  async function readChunks(clusterID: string, entry: string): Promise<Chunks | undefined> {
    const range = (start: number, allow: number[]): Promise<Reply> => {
      const headers = { ...NEWEST, range: `bytes=${start}-${start + RANGE_BYTES - 1}` };
      return swift.request({ path: pathOf(clusterID, entry), headers, allow, maxBytes: MAX_BYTES });
    };
    const first = await range(0, [404]);
    const size = Number(first.headers["content-range"]?.split("/")[1] ?? 0);
    async function* all(): Chunks {
      yield first.body;
      for (let start = RANGE_BYTES; start < size; start += RANGE_BYTES) yield (await range(start, [])).body;
    }
    return first.status === 404 ? undefined : all();
  }

  const store: Store = {
    location,
    async read(clusterID, entry) {
      const request = { path: pathOf(clusterID, entry), headers: NEWEST, allow: [404], maxBytes: MAX_BYTES };
      const { status, body } = await swift.request(request);
      return status === 404 ? undefined : body;
    },
    async write(clusterID, entry, body) {
      // With an ETag, Swift refuses a body that did not arrive whole.
      await put(clusterID, entry, body, createHash("md5").update(body).digest("hex"));
    },
    remove: (clusterID, entry) => swift.write({ method: "DELETE", path: pathOf(clusterID, entry), allow: [404] }),
    async entries(clusterID) {
      const found = await listBelow([...prefix, checkName(clusterID)]);
      return found.filter((steps) => steps.length === 1 && steps.every(isName)).flat();
    },
    async clusterIDs() {
      const found = (await listBelow(prefix)).filter((steps) => steps.length === 2 && steps.every(isName));
      return [...new Set(found.flatMap((steps) => steps.slice(0, 1)))].sort();
    },
  };
  return withStreams(store, { read: readChunks, write: writeChunks });
}
