import { randomBytes } from "node:crypto";
import { type Clock, MINUTE } from "../../src/base/clock.ts";
import type { CloudConfig } from "../../src/openstack/config.ts";
import { connect, type OpenStack } from "../../src/openstack/connect.ts";
import type { Network, Subnet } from "../../src/openstack/neutron.ts";

/** A cloud with the external network `public`, the shared network `provider` and the flavor `m1.small`. */
export interface Ground {
  /** A password login of an ordinary member. */
  config: CloudConfig;
  clock: Clock;
  /** The name of an image that is cheap to boot. */
  image: string;
  close?(): Promise<void>;
}

export const UNKNOWN_ID = "00000000-0000-4000-8000-000000000000";

/** A connection and a network for the contract's tests, and the undoing of whatever they make. */
export class Scene {
  cloud: OpenStack;
  clock: Clock;
  image: string;
  network: Network;
  subnet: Subnet;
  readonly #prefix = `contract-${randomBytes(3).toString("hex")}`;
  readonly #undo: (() => Promise<unknown>)[] = [];

  async open({ config, clock, image, close }: Ground) {
    if (close) this.later(close);
    this.clock = clock;
    this.image = image;
    this.cloud = await connect(config, { clock });
    this.later(() => this.cloud.close());
    const { networks, subnets } = this.cloud.neutron;
    this.network = await this.make(networks, { name: this.name("network") });
    const subnet = { network_id: this.network.id, cidr: "10.77.0.0/24", ip_version: 4, enable_dhcp: false };
    // Neutron draws at random from the pool, so the addresses that tests name lie outside it.
    const allocation_pools = [{ start: "10.77.0.2", end: "10.77.0.199" }];
    this.subnet = await this.make(subnets, { ...subnet, allocation_pools });
  }

  async close() {
    const failures = [];
    for (const undo of this.#undo.reverse()) await undo().catch((thrown) => failures.push(thrown));
    if (failures.length > 0) throw new AggregateError(failures, "The contract suite left things behind");
  }

  name(what: string) {
    return `${this.#prefix}-${what}`;
  }

  later(undo: () => Promise<unknown>) {
    this.#undo.push(undo);
  }

  async make<Body, Made extends { id: string }>(
    collection: { create(body: Body): Promise<Made>; delete(id: string): Promise<void> },
    body: Body,
  ) {
    const made = await collection.create(body);
    this.later(() => collection.delete(made.id));
    return made;
  }

  port(fields = {}) {
    return this.make(this.cloud.neutron.ports, { network_id: this.network.id, ...fields });
  }

  group(name: string) {
    return this.make(this.cloud.neutron.securityGroups, { name: this.name(name) });
  }

  async networkNamed(name: string) {
    const [network] = await this.cloud.neutron.networks.list({ name });
    return network;
  }

  /** Polls until what is read passes the test, and returns it. */
  async until<T>(read: () => Promise<T>, done: (value: T) => boolean) {
    const deadline = this.clock.now() + 10 * MINUTE;
    for (;;) {
      const value = await read();
      if (done(value)) return value;
      if (this.clock.now() > deadline || /"ERROR"/i.test(JSON.stringify(value?.status ?? value?.provisioning_status))) {
        throw new Error(`Gave up waiting on ${JSON.stringify(value)}`);
      }
      await this.clock.sleep(700);
    }
  }
}

/** What a promise of a refused request must reject with. */
export const refusal = (status: number, type?: string) => ({ status, uncertain: false, ...(type && { type }) });

export const ids = (items: readonly { id: string }[]) => items.map(({ id }) => id).sort();
