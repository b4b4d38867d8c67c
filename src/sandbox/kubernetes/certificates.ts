import { DAY } from "../../base/clock.ts";
import type { GuestHost } from "../guests.ts";
import { hasUnit } from "./machines/user-data.ts";
import type { Machine } from "./world.ts";

const LIFE = 365 * DAY;

/** kubeadm's last a year. A machine with the timer renews them half-way through, or at its next boot. */
export function certificatesExpired({ state, clock }: GuestHost, machine: Machine): boolean {
  const { launched, user_data } = state.servers.find(({ id }) => id === machine.id)?.hidden ?? {};
  return (
    !!launched && clock.now() > launched + LIFE && !hasUnit(user_data ?? "", machine, "davit-renew-certificates.timer")
  );
}
