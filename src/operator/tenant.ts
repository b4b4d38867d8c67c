// All that an object can reach: its namespace's Secrets and store, and little of the operator's environment.
import { failure } from "../base/problems.ts";
import { fromBase64 } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { Environment } from "../openstack/config.ts";
import type { ClusterRecord } from "../store/record.ts";
import { decodeRecord, encodeRecord } from "../store/record-format.ts";
import { RECORD } from "../store/records.ts";
import { secretsStore } from "../store/secrets.ts";
import type { Store } from "../store/store.ts";
import { storeNamespace } from "./store.ts";

const PASSED_ON = /^((https?|no)_proxy|(HTTPS?|NO)_PROXY|PATH|XDG_CACHE_HOME|DAVIT_(ARTIFACTS|HELM))$/;
const SECRET_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

/** The administrator's settings for downloads and proxies, and no credential. */
export function tenantEnvironment(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => PASSED_ON.test(name)));
}

/** Throws unless it has the key `needed`. */
export async function fetchSecret(
  api: Kubernetes,
  namespace: string,
  name: string,
  needed: string,
): Promise<Map<string, string>> {
  const path = `/api/v1/namespaces/${namespace}/secrets/${name}`;
  const found = SECRET_NAME.test(name)
    ? await api.get<{ type?: string; data?: Record<string, string> }>(path)
    : undefined;
  if (found?.type === "kubernetes.io/service-account-token") {
    throw failure(
      "secret-not-allowed",
      `The Secret ${name} is a service account's token, which the operator refuses to use.`,
      {
        hint: "Put what the cluster needs in a Secret of its own.",
      },
    );
  }
  const values = new Map(Object.entries(found?.data ?? {}).map(([key, value]) => [key, fromBase64(value)]));
  if (values.has(needed)) return values;
  const message = found
    ? `The Secret ${name} has no key ${needed}.`
    : `There is no Secret ${name} in the namespace ${namespace}.`;
  throw failure("secret-not-found", message, {
    hint: `Create it with \`kubectl create secret generic ${name} --from-file=${needed}\`.`,
  });
}

interface Observer {
  onRead(record: ClusterRecord): void;
  beforeWrite(record: ClusterRecord): Promise<void>;
}

/**
 * The store of the object's namespace. A record that was made on a laptop, or edited by its tenant, names a folder
 * that its file may read from. Here that would be a folder of the operator's, so it is taken out.
 */
export function tenantStore(api: Kubernetes, namespace: string, observer: Observer): Store {
  const store = secretsStore(api, storeNamespace(namespace));
  const decode = (id: string, data: Uint8Array): ClusterRecord =>
    decodeRecord(data, `${id}/${RECORD} in ${store.location}`);
  return {
    ...store,
    // A spread leaves them out. Only backups are streamed, and those need no change.
    streams: store.streams,
    async read(id, entry) {
      const data = await store.read(id, entry);
      if (!data || entry !== RECORD) return data;
      const record = decode(id, data);
      observer.onRead(record);
      return record.directory === undefined ? data : encodeRecord({ ...record, directory: undefined });
    },
    async write(id, entry, data) {
      if (entry === RECORD) await observer.beforeWrite(decode(id, data));
      await store.write(id, entry, data);
    },
  };
}
