// A destroy goes as far as it can. This keeps track of what stays, and of what has to stay with it.

import { listed } from "../base/listed.ts";
import { DavitError, error, hasErrors, type Problem, warning } from "../base/problems.ts";
import { describeOutage, outagesOf } from "../cluster/outages.ts";
import type { Found } from "../engine/diff.ts";
import { isRefusal, OpenStackError } from "../openstack/errors.ts";
import type { Address } from "../resources/floating-ip.ts";
import { assertUnused, clearWay, detach, findUsers, needs } from "../resources/obstacles.ts";
import type { Scope } from "../resources/scope.ts";

const AGAIN = "and run `davit destroy` again.";

export class Leftovers {
  readonly #scope: Scope;
  readonly #tried = new Set<string>();
  /** Those whose deletion failed, and those that they need. */
  readonly #staying: Found<Scope>[] = [];
  readonly #waiting: string[] = [];
  readonly #problems: Problem[];

  constructor(scope: Scope) {
    this.#scope = scope;
    this.#problems = outagesOf(scope).map((each) =>
      describeOutage(each, "the cluster's resources in that service are not deleted", "error"),
    );
  }

  /** For the engine's `guardRemoval`. */
  readonly attempt = async (found: Found<Scope>, remove: () => Promise<void>): Promise<void> => {
    const identity = `${found.kind.name} ${found.live.id}`;
    if (this.#tried.has(identity)) return;
    this.#tried.add(identity);
    if (this.#isNeeded(found)) {
      this.#staying.push(found);
      this.#waiting.push(nameOf(found));
      return;
    }
    await remove().catch((thrown) => this.#note(found, thrown));
  };

  /** Throws if another run has work left. */
  conclude(): Problem[] {
    if (!hasErrors(this.#problems)) return this.#problems;
    const waiting = this.#waiting.length > 0 ? `${listed(this.#waiting, 20)}, and ` : "";
    const message = `Everything else is deleted, except what depends on those resources: ${waiting}the anchor.`;
    const rest = warning("cluster-half-destroyed", message, { hint: "Run `davit destroy` again to finish." });
    throw new DavitError([...this.#problems, rest]);
  }

  #isNeeded(found: Found<Scope>): boolean {
    const { kind, key } = found;
    const mayHaveBalancer = kind.name === "borrowedPort" || (kind.name === "port" && key === "endpoint");
    if (mayHaveBalancer && this.#scope.unlisted?.has("loadBalancer")) return true;
    if (kind.name === "port" && this.#mayHaveInherited()) return true;
    return this.#staying.some((each) => needs(each, found));
  }

  /** Only the ports tell the next run that such a balancer is the cluster's. */
  #mayHaveInherited(): boolean {
    const { givenName, inherited, unlisted } = this.#scope;
    if (givenName && unlisted?.has("serviceLoadBalancer")) return true;
    return this.#staying.some(({ kind, live }) => kind.name === "serviceLoadBalancer" && inherited?.has(live.id));
  }

  async #note(found: Found<Scope>, thrown: unknown): Promise<void> {
    const isOwn = thrown instanceof DavitError && ["delete-blocked", "cloud-too-slow"].includes(thrown.code);
    if (!isOwn && !(thrown instanceof OpenStackError)) throw thrown;
    const isAddress = ["floatingIP", "serviceFloatingIP"].includes(found.kind.name);
    if (isAddress && thrown instanceof OpenStackError && thrown.code === "request-forbidden") {
      // Deleting its port detaches it too.
      await detach(this.#scope, found.live as Address).catch(() => {});
      this.#problems.push(addressKept(found));
      return;
    }
    this.#staying.push(found);
    const problems =
      thrown instanceof OpenStackError
        ? [await explainRefusal(this.#scope, found, thrown)]
        : (thrown as DavitError).problems;
    this.#problems.push(...problems);
  }
}

/** The same resource, whose deletion clears the way whenever it meets a conflict. The engine then tries again. */
export function clearing(found: Found<Scope>): Found<Scope> {
  const remove: typeof found.kind.delete = async (cache, live) => {
    await assertUnused(cache.context, found);
    await found.kind.delete?.(cache, live).catch(async (thrown) => {
      if (!(thrown instanceof OpenStackError) || thrown.status !== 409) throw thrown;
      await clearWay(cache.context, found).catch((further) => {
        if (!isRefusal(further)) throw further;
      });
      throw thrown;
    });
  };
  return { ...found, kind: { ...found.kind, delete: remove } };
}

/** Someone has set it on purpose, so waiting does not lift it, and neither does Davit. */
export function isLock(thrown: unknown): boolean {
  return thrown instanceof OpenStackError && thrown.service === "compute" && / is locked/.test(thrown.message);
}

type Named = { kind: { name: string }; live: { id: string; name: string } };

export async function explainRefusal(scope: Scope, found: Named, thrown: OpenStackError): Promise<Problem> {
  const { kind, live } = found;
  const stays = (why: string, remedy: string): Problem =>
    error("delete-blocked", `The ${nameOf(found)} was not deleted: ${why}`, { hint: `${remedy}, ${AGAIN}` });
  if (isLock(thrown)) return stays("it is locked.", `Unlock it with \`openstack server unlock ${live.id}\``);
  if (thrown.code === "request-forbidden")
    return stays(
      "the cloud's policy forbids deleting it.",
      `Have the cloud's operator allow that or delete ${live.id}`,
    );
  if (!["request-conflict", "request-refused"].includes(thrown.code))
    return error(thrown.code, `The ${nameOf(found)} was not deleted. ${thrown.message}`, {
      hint: thrown.problems[0]?.hint ?? "",
    });
  const users = await findUsers(scope, kind.name, live);
  return users
    ? stays(`it is in use by ${users}.`, "Delete that or move it elsewhere")
    : stays(thrown.message.replace(/^.*? with \d{3}:? ?/, ""), "Remove what blocks the deletion");
}

/** No later run could do better, so the destroy ends without it. */
function addressKept({ live }: Found<Scope>): Problem {
  const message = `The floating IP ${live.name} is detached, and stays in the project: the cloud's policy forbids releasing it.`;
  return warning("floating-ip-kept", message, {
    hint: "Ask the cloud's operator to release it, or name it as another cluster's endpoint.floatingIP.",
  });
}

function nameOf({ kind, live }: Named): string {
  const noun = kind.name.replace(/[A-Z](?=[a-z])/g, (first) => ` ${first.toLowerCase()}`).replace("IP", " IP");
  return `${noun} ${live.name || live.id}`;
}
