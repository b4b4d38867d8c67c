import { randomBytes } from "node:crypto";
import { type Actor, newRecord } from "./kind.ts";
import type { Port } from "./records.ts";

/** A port with no address, device or filter. */
export function blankPort(actor: Actor, network_id: string): Port {
  return {
    ...newRecord(actor),
    name: "",
    network_id,
    status: "DOWN",
    admin_state_up: true,
    mac_address: `fa:16:3e:${randomBytes(3)
      .toString("hex")
      .replace(/(..)(?!$)/g, "$1:")}`,
    fixed_ips: [],
    device_id: "",
    device_owner: "",
    security_groups: [],
    allowed_address_pairs: [],
    port_security_enabled: false,
    "binding:vnic_type": "normal",
  };
}
