import { z } from "zod";
import { duration, list, text } from "./fields.ts";
import { KEY_NAMES } from "./key-names.ts";

export const backup = z.strictObject({
  recipients: list(text).describe("age public keys to encrypt to. Default: a key kept in the store."),
  every: duration.optional().describe("How often the operator or `apply` takes a backup."),
  keep: z.int().min(1).default(7).describe("How many backups to keep, plus as many taken before changes."),
});

const rotation = z.strictObject({
  generation: z.int().min(0).describe("Raise it to start a rotation."),
  only: z.array(z.enum(KEY_NAMES)).min(1).optional().describe("The keys to rotate. Default: all."),
  until: z.enum(["trust"]).optional().describe("Pause while old and new kubeconfigs both work."),
  restartPods: z.boolean().optional().describe("Restart the workloads that use the API. Default: true."),
});

export const operator = z.strictObject({
  suspend: z.boolean().default(false).describe("Stop reconciling, even if the object is deleted."),
  interval: duration.default("10m").describe("How often to check for drift and unhealthy machines. At least 5s."),
  repair: z.boolean().default(true).describe("Replace unhealthy machines."),
  dailyBackup: z.boolean().optional().describe("Back up once a day if backup.every is not set. Default: true."),
  requireApproval: z
    .boolean()
    .default(false)
    .describe("Hold a destructive plan until the annotation davit.dev/approve names its hash."),
  rotation: rotation.optional().describe("Key rotation, as with `davit rotate`."),
  deletionPolicy: z.enum(["destroy", "orphan"]).default("destroy").describe("What deleting the object does."),
});
