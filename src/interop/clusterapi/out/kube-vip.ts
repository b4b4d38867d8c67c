import { kubeVipPod } from "../../../bootstrap/vip.ts";
import type { MachineFile } from "../../../spec/machine.ts";
import { toYAML } from "../../manifest.ts";
import { KUBE_VIP_MANIFEST } from "../names.ts";
import type { ExportContext } from "./context.ts";

const ADMIN = "/etc/kubernetes/admin.conf";
const SUPER_ADMIN = "/etc/kubernetes/super-admin.conf";

/** All control-plane machines get the same files, so the first one switches its pod's kubeconfig while it runs init. */
export function kubeVIP({ spec, endpoint }: ExportContext): { file: MachineFile; before: string; after: string } {
  const pod = kubeVipPod(spec, ADMIN, { address: endpoint.address });
  const swap = (from: string, to: string): string => `sed -i 's# path: ${from}# path: ${to}#' ${KUBE_VIP_MANIFEST}`;
  return {
    file: { path: KUBE_VIP_MANIFEST, content: toYAML([pod]) },
    before: `if [ -f /run/kubeadm/kubeadm.yaml ]; then ${swap(ADMIN, SUPER_ADMIN)}; fi`,
    after: swap(SUPER_ADMIN, ADMIN),
  };
}
