import { createLabel } from "../bootstrap/labels.ts";
import { epochAtBirth } from "../bootstrap/trust.ts";
import { bastionUserData } from "../bootstrap/user-data.ts";
import { want } from "../engine/graph.ts";
import { floatingIP } from "../resources/floating-ip.ts";
import { META } from "../resources/marker.ts";
import { port } from "../resources/port.ts";
import type { CloudWanted } from "../resources/scope.ts";
import { server } from "../resources/server.ts";
import { type MachineGround, volumesOf, wantVolume } from "./machines.ts";
import { bastionName } from "./names.ts";

export function bastionPart({ resolved, network, security, endpoint }: MachineGround): CloudWanted[] {
  const { spec, keys, tags, bastion: launch, bastionShape: shape } = resolved;
  const { bastion } = spec;
  if (!bastion || bastion.host) return [];
  const name = bastionName(resolved.name);
  const group = security.groups.bastion;
  const first = want(port, {
    name,
    needs: [...network.inputs, group, endpoint.port],
    spec: (get) => ({
      name,
      role: "machine" as const,
      ...network.place(get),
      securityGroups: network.filtered ? [get(group).id] : [],
      addressPairs: [],
      tags,
    }),
  });
  // A volume goes with its server, so each bastion's has a name of its own.
  const volumes = volumesOf({ launch }, `${name}.${Object.values(shape).join("").slice(0, 48) || "first"}`).map(
    wantVolume,
  );
  const label = createLabel(name);
  const epoch = epochAtBirth(keys);
  const host = want(server, {
    name,
    summary: launch?.flavor?.name,
    needs: [first, ...network.routes],
    awaits: volumes,
    spec: (get) => ({
      name,
      flavorID: launch?.flavor?.id ?? "",
      imageID: volumes.length > 0 ? undefined : launch?.image?.id,
      volumeIDs: volumes.map((each) => get(each).id),
      portIDs: [get(first).id],
      keypair: bastion.keypair,
      metadata: { ...shape, [META.token]: label, ...(epoch > 0 && { [META.keys]: String(epoch) }) },
      tags: tags.wanted,
      userData: () => bastionUserData(keys, label, bastion.sshAuthorizedKeys),
    }),
  });
  const { external } = resolved.network;
  if (!external) return [first, ...volumes, host];
  const address = want(floatingIP, {
    name,
    key: "bastion",
    summary: `from ${external.name}`,
    needs: [first, ...network.routes],
    spec: (get) => ({ role: "bastion" as const, externalNetworkID: external.id, portID: get(first).id, tags }),
  });
  return [first, ...volumes, host, address];
}
