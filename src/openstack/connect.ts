import { type Clock, systemClock } from "../base/clock.ts";
import { catalogOf } from "./catalog.ts";
import { type Cinder, cinder } from "./cinder.ts";
import type { CloudConfig } from "./config.ts";
import { type Glance, glance } from "./glance.ts";
import { Client, type ClientOptions } from "./http/client.ts";
import { type Keystone, keystone } from "./keystone.ts";
import { logIn } from "./login.ts";
import { type Neutron, neutron } from "./neutron.ts";
import { type Nova, nova } from "./nova.ts";
import { type Octavia, octavia } from "./octavia.ts";
import { Service } from "./service.ts";

export interface ConnectOptions extends ClientOptions {
  clock?: Clock;
}

type ServiceType =
  "identity" | "compute" | "network" | "load-balancer" | "image" | "block-storage" | "object-store" | "key-manager";

/** One project in one region of a cloud. */
export interface OpenStack {
  readonly config: CloudConfig;
  readonly project: { id: string; name: string };
  readonly user: { id: string; name: string };
  readonly roles: readonly string[];
  /** Empty if the cloud has no regions. */
  readonly region: string;
  readonly neutron: Neutron;
  readonly nova: Nova;
  readonly octavia: Octavia;
  readonly glance: Glance;
  readonly cinder: Cinder;
  readonly keystone: Keystone;
  /** Whether the catalog has the service. Calls to one that it lacks throw `service-missing`. */
  has(type: ServiceType): boolean;
  service(type: ServiceType): Service;
  /** Ends the connections, and any request still under way. */
  close(): Promise<void>;
}

/** Logs in, which is its only request. */
export async function connect(config: CloudConfig, options: ConnectOptions = {}): Promise<OpenStack> {
  const { clock = systemClock } = options;
  const client = new Client(config, clock, options);
  try {
    const { project, user, roles, tokens, catalog: entries } = await logIn(client, config, clock);
    const catalog = catalogOf(entries, config, project.id);
    const service = (type: ServiceType): Service =>
      new Service({ type, client, tokens, url: () => catalog.require(type) });
    return {
      config,
      project,
      user,
      roles,
      region: catalog.region,
      neutron: neutron(service("network"), project.id),
      nova: nova(service("compute")),
      octavia: octavia(service("load-balancer"), project.id),
      glance: glance(service("image")),
      cinder: cinder(service("block-storage")),
      keystone: keystone(service("identity")),
      has: (type) => catalog.find(type) !== undefined,
      service,
      close: () => client.close(),
    };
  } catch (thrown) {
    await client.close();
    throw thrown;
  }
}
