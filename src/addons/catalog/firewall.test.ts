import { expect, test } from "vitest";
import { specOf } from "../../../test/support/addons.ts";
import { cniRules } from "./firewall.ts";

test.for([
  [{ cni: "calico" }, "udp 4789"],
  [{ calico: { encapsulation: "ipip" } }, "tcp 179, 4"],
  [{ cni: "flannel" }, "udp 8472"],
  [{ cni: "cilium" }, "udp 8472, tcp 4240, icmp"],
  [
    { cni: "cilium", cilium: { values: { tunnelProtocol: "geneve", hubble: { enabled: true } } } },
    "udp 6081, tcp 4240, icmp, tcp 4244",
  ],
  [{ cni: "none" }, "udp 8472, udp 4789"],
] as const)("%j opens %s among the nodes", ([addons, expected]) => {
  const rules = cniRules(specOf(addons)).map(({ protocol, ports }) => `${protocol} ${ports?.[0] ?? ""}`.trim());
  expect(rules.join(", ")).toBe(expected);
});
