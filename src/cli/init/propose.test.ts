import { expect, test } from "vitest";
import * as propose from "./propose.ts";

const flavor = (name, vcpus, ram, disk) => ({ id: name, name, vcpus, ram, disk });
const survey = {
  projectID: "ours",
  images: [
    { id: "1", name: "windows" },
    { id: "2", name: "Ubuntu 22.04" },
    { id: "3", name: "Ubuntu 24.04", created_at: "2026" },
    { id: "4", name: "Ubuntu 24.04", created_at: "2025" },
    { id: "5", name: "ubuntu-2404-kube-v1.35.2", min_disk: 30 },
  ],
  flavors: [
    flavor("big", 8, 32768, 80),
    flavor("tiny", 1, 1024, 10),
    flavor("tight", 2, 2048, 20),
    flavor("fit", 2, 4096, 20),
  ],
  networks: [
    { id: "p", name: "public", "router:external": true },
    { id: "s", name: "campus", shared: true, project_id: "theirs" },
  ],
  extensions: new Set(["router", "allowed-address-pairs"]),
  loadBalancers: false,
  quota: { cores: { limit: 10, used: 3 }, floatingip: { limit: 2, used: 2 } },
};
const values = (choices) => choices.map(({ value }) => value);

test("an image with Kubernetes in it comes first and sets the version, and twins are named by id", () => {
  expect(values(propose.images(survey))).toEqual(["ubuntu-2404-kube-v1.35.2", "3", "4", "Ubuntu 22.04", "windows"]);
  expect(propose.version(survey, "5")).toBe("v1.35.2");
});

test("the smallest comfortable flavor comes first, of those that fit the image", () => {
  expect(values(propose.flavors(survey, "2"))).toEqual(["fit", "big", "tight"]);
  expect(values(propose.flavors(survey, "5"))).toEqual(["big"]);
});

test("without Octavia the endpoint is a VIP, except on another project's network", () => {
  expect([undefined, "campus"].flatMap((network) => values(propose.endpoints(survey, network)))).toEqual([
    "vip",
    "node",
  ]);
});

test("quota limits the machines, the floating IP and a network of the cluster's own", () => {
  expect([propose.room(survey, "fit"), propose.hasFloatingIP(survey), propose.canMakeNetwork(survey)]).toEqual([
    3,
    false,
    true,
  ]);
  expect(propose.canMakeNetwork({ ...survey, quota: { router: { limit: 1, used: 1 } } })).toBe(false);
});

test("name servers are the external network's, or else another subnet's, but none that stands on a private network", () => {
  const subnet = (network_id, cidr, ...dns_nameservers) => ({ network_id, cidr, dns_nameservers });
  const campus = subnet("s", "10.1.0.0/24", "10.1.0.2", "192.0.2.53");
  const proposed = (...subnets) => propose.nameServers({ ...survey, subnets });
  expect(proposed(campus, subnet("p", "203.0.113.0/24", "203.0.113.2"))).toEqual(["203.0.113.2"]);
  expect(proposed(campus, subnet("p", "203.0.113.0/24"))).toEqual(["192.0.2.53"]);
  expect(proposed(subnet("s", "10.1.0.0/24", "10.1.0.2"))).toBeUndefined();
});

test("only an image that can work is proposed: a stock one, of the newest long-term release", () => {
  const names = ["ubuntu-xenial", "ubuntu-focal", "flatcar-stable-kube-v1.35.4", "ubuntu-25.10", "debian-13"];
  const images = [
    ...[...names, "ubuntu-noble", "ubuntu-jammy", "ubuntu-2404-kube-v1.99.0"].map((name) => ({ id: name, name })),
    { id: "s", name: "ubuntu-noble-web", image_type: "snapshot" },
    { id: "a", name: "ubuntu-noble-x", architecture: "aarch64" },
  ];
  expect(values(propose.images({ ...survey, images })).join(" ")).toBe(
    "ubuntu-noble ubuntu-2404-kube-v1.99.0 ubuntu-jammy ubuntu-25.10 debian-13 ubuntu-noble-x ubuntu-noble-web",
  );
  expect(propose.version({ ...survey, images }, "ubuntu-2404-kube-v1.99.0")).toBe(propose.version(survey, "2"));
  expect(values(propose.images({ ...survey, images: images.slice(0, 3) }, "v1.34.3"))[0]).toBe("ubuntu-focal");
});
