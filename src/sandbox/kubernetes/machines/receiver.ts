// What answers on the API's port while a machine waits for its parcel or for a snapshot.
import { sha256 } from "../../../base/sha256.ts";
import type { GuestReply, GuestRequest } from "../../guests.ts";
import { unpackSnapshot } from "../etcd/snapshot.ts";
import type { Caller } from "../tls.ts";
import { openParcel } from "./parcel.ts";
import { enter, fail, type Step, say } from "./step.ts";

export function answerReceiver(step: Step, caller: Caller, { method, path, headers, bytes }: GuestRequest): GuestReply {
  if (method === "GET") return { status: path === "/readyz" ? 200 : 503 };
  if (method !== "PUT") return { status: 501 };
  if (typeof caller === "string") return { status: 403 };
  if (!(step.setup.awaitsParcel ? ["/parcel", "/release"] : ["/snapshot"]).includes(path)) return { status: 404 };
  if (!headers["content-length"]) return { status: 411 };
  if (sha256(bytes) !== String(headers["x-sha256"]).toLowerCase()) return { status: 400 };
  if (path === "/snapshot") restoreEtcd(step, bytes);
  else takeDelivery(step, path, bytes);
  return { status: 200, headers: { connection: "close" } };
}

/** The next step of a machine that starts a cluster. */
export function prepareInit(step: Step): void {
  const { awaitsParcel, task } = step.setup;
  if (!awaitsParcel && task === "init") {
    runInit(step);
    return;
  }
  const what = awaitsParcel ? "its parcel, which the next full apply or restore brings" : "the snapshot";
  say(step, `waiting for ${what}`);
  enter(step, "receiving", null);
}

function takeDelivery(step: Step, path: string, bytes: Buffer): void {
  const { machine } = step;
  machine.inbox = { ...machine.inbox, [path]: bytes.toString("base64") };
  const { "/parcel": parcel, "/release": release } = machine.inbox;
  if (parcel === undefined || release === undefined) return;
  delete machine.inbox;
  if (openParcel(step, parcel)) prepareInit(step);
}

function restoreEtcd(step: Step, bytes: Buffer): void {
  say(step, "restoring etcd");
  step.machine.snapshot = unpackSnapshot(bytes);
  if (step.machine.snapshot) runInit(step);
  else fail(step, "etcd cannot restore the snapshot");
}

function runInit(step: Step): void {
  say(step, "running kubeadm init");
  enter(step, "founding", step.world.settings.delays.init);
}
