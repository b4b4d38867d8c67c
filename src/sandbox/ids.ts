import { sha256 } from "../base/sha256.ts";

// What the cloud starts with has the same ids in every sandbox.

export const hexId = (name: string): string => sha256(name).slice(0, 32);

export const fixedUUID = (name: string): string =>
  hexId(name).replace(/(.{8})(.{4}).(.{3}).(.{3})(.{12})/, "$1-$2-4$3-8$4-$5");

/** The project of the operator, which owns public images and networks and Octavia's amphorae. */
export const OPERATOR = hexId("project admin");
