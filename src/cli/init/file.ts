import { Document, isMap, isScalar, visit } from "yaml";
import { API_VERSION, KIND } from "../../spec/cluster.ts";
import type { Answers } from "./interview.ts";

export const SCHEMA_FILE = "davit.schema.json";

const ENDPOINTS = {
  loadBalancer: "Octavia serves the Kubernetes API.",
  vip: "The control plane holds the API's address as a virtual IP.",
  node: "The API is on the one control-plane machine, with no failover.",
};

/** A short cluster file, with a comment where a newcomer would wonder. */
export function clusterFile(answers: Answers, { cloud, region }: { cloud?: string; region?: string }): string {
  const { name, version, image, flavor, zones, network, externalNetwork, dns, endpoint, allowedCIDRs } = answers;
  const spec = {
    cloud,
    region,
    kubernetes: { version },
    network: { existing: network, externalNetwork, dns },
    endpoint: { type: endpoint, floatingIP: answers.floatingIP ? undefined : false, allowedCIDRs },
    machineDefaults: { image, flavor, zones },
    controlPlane: { replicas: answers.controlPlane },
    workers: [{ name: "general", replicas: answers.workers }],
  };
  const comments: Record<string, string | false> = {
    network: network
      ? "The machines join this network."
      : "Davit creates a network, and a router to this external network.",
    dns: "The machines' name servers.",
    endpoint: ENDPOINTS[endpoint] + (allowedCIDRs ? "" : " List who may reach it in allowedCIDRs."),
    floatingIP: "The project has no quota left for a floating IP.",
    machineDefaults: "The control plane and each pool may override these.",
    zones: "Machines are spread evenly over these zones.",
  };

  const document = new Document(
    { apiVersion: API_VERSION, kind: KIND, metadata: { name }, spec },
    { compat: "yaml-1.1" },
  );
  visit(document, {
    Pair(_, { key }) {
      const comment = isScalar(key) && comments[String(key.value)];
      if (comment) key.commentBefore = ` ${comment}`;
    },
    Seq(_, list) {
      list.flow = !list.items.some(isMap);
    },
    Scalar(_, scalar) {
      // A name from the cloud is not a variable.
      if (typeof scalar.value === "string") scalar.value = scalar.value.replaceAll("${", () => "$${");
    },
  });
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  return `# yaml-language-server: $schema=./${SCHEMA_FILE}\n${text}`;
}
