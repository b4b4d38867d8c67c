// Cluster API needs kubeadm in the image. So that a stock one joins too, machines get Davit's own steps for installing it.

import {
  holdsCredentials,
  installFiles,
  repositoryKeysOf,
  repositoryOf,
  upstreamRepository,
} from "../../../bootstrap/host.ts";
import { mirrorOf, OLDEST_MINOR } from "../../../bootstrap/images.ts";
import { imageSettings } from "../../../bootstrap/kubeadm.ts";
import { file, type NodeFile, readProgram, toMachineYAML, variables } from "../../../bootstrap/text.ts";
import type { MachineFile } from "../../../spec/machine.ts";
import type { Pool } from "../../../spec/pools.ts";
import { withheldAs } from "../../../spec/secrets.ts";
import { type ExportContext, ofPool } from "./context.ts";

const STEPS = ["common", "prepare", "install", "containerd", "complaints", "stock-image"];

/** The pool without what would put a password into user data. */
export function withoutPasswords(pool: Pool): Pool {
  const isSecret = (url?: string): boolean => withheldAs(url) !== undefined || holdsCredentials(url);
  const { proxy, packages } = pool;
  return {
    ...pool,
    proxy: isSecret(proxy?.http) || isSecret(proxy?.https) ? undefined : proxy,
    packages: isSecret(packages?.repository) ? undefined : packages,
  };
}

export function installSteps(context: ExportContext, given: Pool): MachineFile[] {
  const { spec, variable, endpoint } = context;
  const pool = withoutPasswords(given);
  const isOwn = spec.workers.some(({ name, version }) => name === pool.name && version);
  const version = variable(isOwn ? ofPool(pool, "version") : "kubernetes_version", pool.version);
  const nearby = { hosts: endpoint.address ? [endpoint.address] : [], subnets: spec.network.cidrs ?? [] };
  const files: NodeFile[] = [
    file("/etc/davit/settings", settings(context, pool, version)),
    file("/etc/davit/images.yaml", toMachineYAML({ ...imageSettings(spec, pool.version), kubernetesVersion: version })),
    file("/etc/davit/bootstrap", readProgram("bootstrap.sh"), "0700"),
    ...STEPS.map((name) => file(`/etc/davit/steps/${name}.sh`, readProgram(`steps/${name}.sh`))),
    ...installFiles(spec, pool, nearby),
  ];
  return files.map(({ path, content, permissions }) => ({ path, content, permissions }));
}

/** The version is a variable under Flux, so nothing else here may hang on it. */
function settings({ spec }: ExportContext, pool: Pool, version: string): string {
  const fixed = variables({
    VERSION: version,
    ROLE: pool.role,
    HOLDER: "none",
    REGISTRY: mirrorOf(spec) ?? "",
    RESTART_CONTAINERD: pool.proxy ? "yes" : "",
    REPOSITORY_KEYS: repositoryKeysOf({ ...pool, version: `v1.${OLDEST_MINOR}.0` }),
  });
  const repository = pool.packages
    ? variables({ REPOSITORY: repositoryOf(pool) })
    : `REPOSITORY="${upstreamRepository("${VERSION%.*}")}"\n`;
  return fixed + repository;
}
