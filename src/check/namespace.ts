// The namespace of one check. It names its holder as a lease does, so that a later check can tell if it is abandoned.
import { randomBytes } from "node:crypto";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, messageOf, type Problem, warning } from "../base/problems.ts";
import { beginHolding, endHolding, holderHasExited } from "../cluster/holder.ts";
import type { Condition, Metadata } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ignoring } from "../kubernetes/errors.ts";

const NAMESPACES = "/api/v1/namespaces";
const PREFIX = "davit-check-";
const [MARK, HOLDER, EXPIRES] = ["davit.dev/check", "davit.dev/holder", "davit.dev/expires"];
const TERM = 3 * MINUTE;
const RENEW_AFTER = 20 * SECOND;
/** For the requests that an interrupt has to wait for. */
const BRIEFLY = { patience: 10 * SECOND, timeout: 10 * SECOND };

interface Namespace {
  metadata: Metadata;
  status?: { conditions?: Condition[] };
}

export class CheckNamespace {
  readonly name = PREFIX + randomBytes(4).toString("hex");
  readonly path = `${NAMESPACES}/${this.name}`;
  /** The paths of objects outside it that go when it does, and are waited for. */
  readonly dependents: string[] = [];
  readonly #k: Kubernetes;
  readonly #steadfast: Kubernetes;
  readonly #holder = beginHolding();
  #uid: string | undefined;
  #renewed = 0;

  /** An interrupt does not end the `steadfast` connection. */
  constructor(k: Kubernetes, steadfast: Kubernetes) {
    this.#k = k;
    this.#steadfast = steadfast;
  }

  /** With a controller, a drain does not take the check's pods for someone's bare ones. */
  get owner(): object {
    return { apiVersion: "v1", kind: "Namespace", name: this.name, uid: this.#uid, controller: true };
  }

  async create(): Promise<void> {
    const labels = { [MARK]: "true", "pod-security.kubernetes.io/enforce": "restricted" };
    const metadata = { name: this.name, labels, annotations: this.#term() };
    // Were this cut short, the namespace might come into being after its deletion.
    await this.#steadfast.create(NAMESPACES, { metadata }, BRIEFLY).catch(ignoring(409));
    this.#uid = (await this.#k.get<Namespace>(this.path))?.metadata.uid;
    // No pod is admitted without it, and its controller may be slow.
    await this.add("serviceaccounts", { metadata: { name: "default" } });
  }

  /** Makes an object of the core group. */
  async add(plural: string, object: object): Promise<void> {
    await this.#k.create(`${this.path}/${plural}`, object).catch(ignoring(409));
  }

  readonly keep = async (): Promise<void> => {
    if (this.#k.clock.now() - this.#renewed < RENEW_AFTER) return;
    await this.#k.patch(this.path, { metadata: { annotations: this.#term() } });
  };

  /** After an interrupt it asks for the deletion, and does not wait for it. */
  async remove(timeout: number): Promise<Problem[]> {
    const k = this.#k;
    try {
      await k.remove(this.path).catch((thrown) => {
        if (k.signal.aborted) return this.#steadfast.remove(this.path, BRIEFLY);
        ignoring(409)(thrown);
      });
      const gone = await poll(k, { every: SECOND / 2, timeout }, async () => {
        const left = await Promise.all([this.path, ...this.dependents].map((path) => k.get(path)));
        return !left.some(Boolean);
      });
      if (gone) return [];
      const conditions = (await k.get<Namespace>(this.path))?.status?.conditions ?? [];
      const reasons = conditions.filter(({ status }) => status === "True").map(({ message }) => message);
      return [this.#left(reasons.join("; ") || "its deletion is still under way")];
    } catch (thrown) {
      if (!(thrown instanceof DavitError)) throw thrown;
      return [this.#left(messageOf(thrown))];
    } finally {
      endHolding(this.#holder);
    }
  }

  #term(): Record<string, string> {
    this.#renewed = this.#k.clock.now();
    return { [HOLDER]: this.#holder, [EXPIRES]: new Date(this.#renewed + TERM).toISOString() };
  }

  #left(why: string): Problem {
    const message = `The namespace ${this.name}, or what it had in the cloud, is not gone yet: ${why.replace(/\.$/, "")}.`;
    return warning("check-namespace-left", message, {
      hint: `Kubernetes finishes a started deletion by itself; otherwise the next check deletes the namespace. See \`kubectl describe namespace ${this.name}\`.`,
    });
  }
}

/** Deletes the namespaces of checks that were killed. */
export async function removeAbandoned(k: Kubernetes): Promise<void> {
  const marked = await k.list<Namespace>(NAMESPACES, { labelSelector: `${MARK}=true` });
  for (const { name, deletionTimestamp, annotations = {} } of marked.map(({ metadata }) => metadata)) {
    const isHeld =
      Date.parse(annotations[EXPIRES] ?? "") > k.clock.now() && !holderHasExited(annotations[HOLDER] ?? "");
    // Another check may be deleting it too.
    if (name.startsWith(PREFIX) && !deletionTimestamp && !isHeld)
      await k.remove(`${NAMESPACES}/${name}`).catch(ignoring(409));
  }
}
