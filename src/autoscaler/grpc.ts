// Serves cluster-autoscaler's calls. Each is answered from the ledger, with no request to the cloud.

import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type handleUnaryCall, Server, ServerCredentials, type ServiceDefinition, status } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import type { Code } from "../base/codes/table.ts";
import { DavitError, messageOf } from "../base/problems.ts";
import type { Group } from "./groups.ts";
import type { NodeName } from "./ledger.ts";
import type { Provider } from "./provider.ts";
import { GPU_LABEL, templateOf } from "./template.ts";

const SERVICE = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";

const STATUSES: Partial<Record<Code, status>> = {
  "node-group-not-found": status.NOT_FOUND,
  "machine-not-found": status.NOT_FOUND,
  "size-out-of-bounds": status.OUT_OF_RANGE,
};

/** The fields of all requests. */
interface Request {
  id: string;
  delta: number;
  node: NodeName | null;
  nodes: NodeName[];
}

/** As PEM. Only a client with a certificate of `authority` gets through. */
export interface ServerIdentity {
  authority: Buffer;
  certificate: Buffer;
  key: Buffer;
}

export async function serve(
  provider: Provider,
  address: string,
  { authority, certificate, key }: ServerIdentity,
): Promise<{ port: number; close(): void }> {
  const definition = loadSync(fileURLToPath(new URL("protocol.proto", import.meta.url)), {
    keepCase: true,
    defaults: true,
  });
  const handlers = Object.entries(callsOf(provider)).map(([name, call]) => {
    const handler: handleUnaryCall<Request, object> = async ({ request }, reply) => {
      try {
        reply(null, (await call(request)) ?? {});
      } catch (thrown) {
        provider.options.log(`refused ${name}: ${messageOf(thrown)}`);
        const code = (thrown instanceof DavitError && STATUSES[thrown.code]) || status.UNAVAILABLE;
        reply({ code, details: messageOf(thrown) });
      }
    };
    return [name, handler];
  });
  const server = new Server();
  server.addService(definition[SERVICE] as ServiceDefinition, Object.fromEntries(handlers));
  const credentials = ServerCredentials.createSsl(authority, [{ cert_chain: certificate, private_key: key }], true);
  const port = await promisify(server.bindAsync.bind(server))(address, credentials);
  return { port, close: () => server.forceShutdown() };
}

function callsOf(provider: Provider): Record<string, (request: Request) => unknown> {
  const { ledger, options } = provider;
  const describe = (group: Group): object => ({ id: group.id, description: group.id, ...ledger.limitsOf(group) });
  return {
    Refresh() {},
    Cleanup() {},
    GetAvailableGPUTypes() {},
    GPULabel: () => ({ label: GPU_LABEL }),
    NodeGroups: () => ({ groups: ledger.offered.map(describe) }),
    NodeGroupForNode({ node }) {
      const { group } = (node && ledger.find(node)) ?? {};
      return { group: group?.pool.autoscaling ? describe(group) : { id: "" } };
    },
    NodeGroupTargetSize: ({ id }) => ({ size: ledger.targetOf(ledger.group(id)) }),
    NodeGroupNodes: ({ id }) => ({ members: ledger.membersOf(ledger.group(id)) }),
    NodeGroupTemplateNodeInfo({ id }) {
      const template = templateOf(options.settings.resolved, ledger.group(id), options.os.region);
      const [capacity, allocatable] = [template.capacity, template.allocatable].map((amounts) =>
        Object.fromEntries(Object.entries(amounts).map(([resource, text]) => [resource, { text }])),
      );
      const conditions = [{ type: "Ready", status: "True" }];
      const { name, labels, taints } = template;
      const node = { metadata: { name, labels }, spec: { taints }, status: { capacity, allocatable, conditions } };
      return { node, encodedNode: node };
    },
    NodeGroupIncreaseSize: ({ id, delta }) => provider.increase(ledger.group(id), delta),
    NodeGroupDecreaseTargetSize: ({ id, delta }) => ledger.decrease(ledger.group(id), delta),
    NodeGroupDeleteNodes: ({ id, nodes }) => provider.remove(ledger.group(id), nodes),
  };
}
