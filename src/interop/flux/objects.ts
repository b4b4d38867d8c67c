// Flux's own objects, with the intervals and timeouts that all of an export shares.
import { compact, type Mapping } from "../data.ts";

export const FLUX_NAMESPACE = "flux-system";
export const KEEP = { "kustomize.toolkit.fluxcd.io/prune": "disabled" };

export interface ObjectName {
  name: string;
  namespace: string;
}

export function kustomization(metadata: ObjectName & { labels?: Mapping }, spec: Mapping): Mapping {
  return compact({
    apiVersion: "kustomize.toolkit.fluxcd.io/v1",
    kind: "Kustomization",
    metadata,
    spec: { interval: "1h", retryInterval: "1m", timeout: "15m", prune: true, ...spec },
  });
}

export function fromRepository(source: string, folder: string): Mapping {
  return { sourceRef: { kind: "GitRepository", name: source, namespace: FLUX_NAMESPACE }, path: `./${folder}` };
}

/** A source that holds one file of a release, so that a Kustomization needs no path. */
export function gitFile(metadata: ObjectName, url: string, tag: string, path: `${string}/${string}`): Mapping {
  const [folder] = path.split("/");
  return gitRepository(metadata, url, tag, `/*\n!/${folder}/\n/${folder}/*\n!/${path}\n`);
}

export function gitRepository(metadata: ObjectName, url: string, tag: string, ignore: string): Mapping {
  return {
    apiVersion: "source.toolkit.fluxcd.io/v1",
    kind: "GitRepository",
    metadata,
    spec: { interval: "24h", url, ref: { tag }, ignore },
  };
}

export function helmRepository(metadata: ObjectName, url: string): Mapping {
  return {
    apiVersion: "source.toolkit.fluxcd.io/v1",
    kind: "HelmRepository",
    metadata,
    spec: { interval: "24h", url },
  };
}

export interface Chart {
  /** The name of its HelmRepository. */
  repository: string;
  chart: string;
  version: string;
}

export function helmRelease(metadata: ObjectName, { repository, chart, version }: Chart, spec: Mapping): Mapping {
  return compact({
    apiVersion: "helm.toolkit.fluxcd.io/v2",
    kind: "HelmRelease",
    metadata,
    spec: {
      interval: "1h",
      timeout: "15m",
      chart: { spec: { chart, version, sourceRef: { kind: "HelmRepository", name: repository } } },
      install: { createNamespace: true, remediation: { retries: -1 } },
      ...spec,
    },
  });
}

export function namespaceObject(name: string, metadata: Mapping): Mapping {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, ...metadata } };
}
