// Runs the add-ons' part of an apply on its own, against any cloud and any Kubernetes.
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { awaitAddons } from "../../src/addons/await.ts";
import type { AddonContext } from "../../src/addons/context.ts";
import { installAddons } from "../../src/addons/install.ts";
import { planAddons } from "../../src/addons/plan.ts";
import { prepareAddons } from "../../src/addons/prepare.ts";
import { DavitError, hasErrors } from "../../src/base/problems.ts";
import { cloudConfigFromText } from "../../src/openstack/config.ts";
import { connect } from "../../src/openstack/connect.ts";
import { API_VERSION, KIND } from "../../src/spec/cluster.ts";
import { clusterFrom } from "../../src/spec/load.ts";
import type { ClusterRecord } from "../../src/store/record.ts";
import { keys } from "./bootstrap.ts";

export function sourceOf(addons = {}, { kubernetes = {}, directory = undefined as string | undefined, ...rest } = {}) {
  const spec = {
    kubernetes: { version: "v1.34.3", ...kubernetes },
    machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" },
    workers: [{ name: "general" }],
    addons,
    ...rest,
  };
  return clusterFrom({ apiVersion: API_VERSION, kind: KIND, metadata: { name: "demo" }, spec }, { directory });
}

export const specOf = (addons = {}, rest = {}) => sourceOf(addons, rest).cluster.spec;

export function scratchFolder() {
  const directory = mkdtempSync(join(tmpdir(), "davit-addons-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  /** Objects are written as one document each. */
  function write(name: string, content: string | Buffer | object[]) {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, Array.isArray(content) ? content.map((each) => JSON.stringify(each)).join("\n---\n") : content);
    return path;
  }
  return { directory, write };
}

/** Serves files on loopback. A number is a status, and a URL a redirect. */
export async function serveFiles(files: Record<string, string | Buffer | number | URL>) {
  const asked: string[] = [];
  const server = createServer(({ url = "" }, response) => {
    asked.push(url);
    const found = files[url.replace(/\?.*/, "")] ?? 404;
    if (found instanceof URL) response.writeHead(302, { location: found.href }).end();
    else if (typeof found === "number") response.writeHead(found).end();
    else response.end(found);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, asked };
}

export async function logIn({ cloudsYaml }, clock, cloud = "sandbox") {
  const os = await connect(cloudConfigFromText({ cloudsYaml, cloud }), { clock });
  onTestFinished(() => os.close());
  return os;
}

export const configMap = (name: string, data = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});

export function addonRig(given: Pick<AddonContext, "os" | "kubernetes" | "clock"> & Partial<AddonContext>) {
  const folder = scratchFolder();
  const env = { HOME: folder.directory, ...given.env };
  const record: ClusterRecord = {
    id: "0f1e2d3c4b5a6978",
    name: "demo",
    keys,
    cluster: sourceOf().cluster,
    directory: folder.directory,
    pinned: { authURL: given.os.config.authURL, projectID: given.os.project.id, region: given.os.region },
    retired: {},
    credentials: [],
    ...given.record,
  };
  const waits: string[] = [];

  async function open(addons: object, { os = given.os, options = {}, spec = {} } = {}) {
    const source = sourceOf(addons, { directory: folder.directory, ...spec });
    const settings = { clock: given.clock, ...given.options, ...options };
    const { prepared, problems } = await prepareAddons({ source, os, options: settings, env, record });
    if (hasErrors(problems)) throw new DavitError(problems);
    const context: AddonContext = {
      saveRecord: async () => {},
      network: { id: "net", name: "demo", mtu: 1450, subnets: [{ id: "subnet", cidr: "10.6.0.0/24" }] },
      externalNetworkID: "public",
      endpoint: { privateHost: "10.6.0.10", url: "https://203.0.113.10:6443", port: 6443 },
      onWait: (reason) => waits.push(reason),
      ...given,
      ...{ os, record, env, options: settings, spec: source.cluster.spec },
    };
    return { source, prepared, problems, context };
  }

  async function install(...args: Parameters<typeof open>) {
    const opened = await open(...args);
    record.cluster = opened.source.cluster;
    return { ...opened, problems: [...opened.problems, ...(await installAddons(opened.prepared, opened.context))] };
  }

  async function changes(...args: Parameters<typeof open>) {
    const { prepared, context } = await open(...args);
    return planAddons(prepared, context);
  }

  return {
    ...{ ...folder, env, record, waits, open, install, changes },
    plan: async (...args: Parameters<typeof open>) =>
      (await changes(...args)).map(({ action, name }) => `${action} ${name}`),
    async apply(...args: Parameters<typeof open>) {
      const { prepared, context, problems } = await install(...args);
      return [...problems, ...(await awaitAddons(prepared, context))];
    },
  };
}
