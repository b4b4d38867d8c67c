// What kubeadm is told when a control-plane machine renews its certificates.
import { apiVersion, hasV1beta4, KEY_ALGORITHM } from "./kubeadm.ts";
import { file, type NodeFile, toMachineYAML } from "./text.ts";

/** Without it kubeadm would ask the API server and look for a default route. The names come from the old certificates. */
export function renewalFile({
  pool: { version },
  addresses,
}: {
  pool: { version: string };
  addresses: string[];
}): NodeFile {
  const common = { apiVersion: apiVersion(version) };
  const init = { ...common, kind: "InitConfiguration", localAPIEndpoint: { advertiseAddress: addresses[0] } };
  const cluster = {
    ...common,
    kind: "ClusterConfiguration",
    kubernetesVersion: version,
    ...(hasV1beta4(version) && { encryptionAlgorithm: KEY_ALGORITHM }),
  };
  return file("/etc/davit/renewal.yaml", toMachineYAML(init, cluster));
}
