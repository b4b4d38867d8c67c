// The fields of a cluster file that name a file or a folder beside it.
import { type FieldPath, fieldName } from "../base/problems.ts";

const FIELDS = [
  /^spec\.(machineDefaults|controlPlane|workers\[\d+\])\.files\[\d+\]\.contentFrom\.file$/,
  /^spec\.addons\.controller\.hosted\.(kubeconfig|openVPN\.(ca|cert|key))\.file$/,
  /^spec\.addons\.manifests\[\d+\](\.path|\.chart)?$/,
  /^spec\.bastion\.privateKeyFile$/,
];

/** Whether the field may hold a local path. Some may hold a URL instead, or a chart's name in its `repo`. */
export function isPathField(path: FieldPath): boolean {
  const name = fieldName(path);
  return FIELDS.some((field) => field.test(name));
}
