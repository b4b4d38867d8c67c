import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Clock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import type { CloudConfig } from "../../src/openstack/config.ts";
import { connect, type OpenStack } from "../../src/openstack/connect.ts";
import { balancerContract } from "./balancers.ts";
import { computeContract } from "./compute.ts";
import { networkContract } from "./network.ts";
import { ovnContract } from "./ovn.ts";
import { type Ground, Scene } from "./scene.ts";

/** What Davit relies on in OpenStack. The sandbox and the lab must both pass it, which keeps the sandbox honest. */
export function contract(title: string, ground: () => Promise<Ground>, { ovn = false } = {}) {
  describe(title, () => {
    const scene = new Scene();
    beforeAll(async () => scene.open(await ground()));
    afterAll(() => scene.close());

    identityContract(scene);
    networkContract(scene);
    computeContract(scene);
    if (ovn) ovnContract(scene);
    else balancerContract(scene);
  });
}

/** The short form, for another way of logging in to the same cloud: each service is asked one thing. */
export async function expectEveryServiceToAnswer(config: CloudConfig, clock?: Clock) {
  const cloud = await connect(config, { clock });
  try {
    const name = randomUUID();
    const group = await cloud.neutron.securityGroups.create({ name });
    await cloud.neutron.securityGroups.delete(group.id);
    expect(group.project_id).toBe(cloud.project.id);
    expect(await cloud.nova.flavors.list()).not.toEqual([]);
    expect(await cloud.glance.images.list()).not.toEqual([]);
    expect(await cloud.cinder.volumes.list({ name })).toEqual([]);
    expect(await cloud.octavia.loadBalancers.list({ name })).toEqual([]);
  } finally {
    await cloud.close();
  }
}

function identityContract(scene: Scene) {
  describe("Keystone", () => {
    test("a login gives the project, the user, their roles and the five services", () => {
      const { cloud } = scene;
      expect(cloud.project.name).not.toBe("");
      expect(cloud.user.name).not.toBe("");
      expect(cloud.roles).toContain("member");
      expect(cloud.region).toBe("RegionOne");
      const services = ["compute", "network", "load-balancer", "image", "block-storage"] as const;
      expect(services.filter((type) => !cloud.has(type))).toEqual([]);
    });

    test("a wrong password is refused", async () => {
      const user = { id: scene.cloud.user.id };
      const auth = { type: "password", user, password: new Secret("not-this-one") } as const;
      await expect(connect({ ...scene.cloud.config, auth })).rejects.toMatchObject({ code: "login-refused" });
    });

    test("an application credential logs in to its project, mints no other, and dies when it is deleted", async () => {
      const { cloud, clock } = scene;
      const credentials = cloud.keystone.applicationCredentials(cloud.user.id);
      const name = scene.name("credential");
      const { id, secret } = await credentials.create({ name, description: "kept" });
      scene.later(() => credentials.delete(id));
      expect(await credentials.list({ name })).toMatchObject([{ id, description: "kept", unrestricted: false }]);
      await expect(credentials.create({ name })).rejects.toMatchObject({ status: 409 });

      const config: CloudConfig = { ...cloud.config, auth: { type: "applicationCredential", id, secret } };
      const restricted: OpenStack = await connect(config, { clock });
      scene.later(() => restricted.close());
      expect(restricted.project).toEqual(cloud.project);
      const minting = restricted.keystone.applicationCredentials(cloud.user.id).create({ name: scene.name("child") });
      await expect(minting).rejects.toMatchObject({ status: 403, overQuota: false });

      await credentials.delete(id);
      await expect(connect(config, { clock })).rejects.toMatchObject({ code: "login-refused" });
    });
  });
}
