// The cloud controller for a management cluster, which keeps the cloud's credential out of the workload cluster.

import ipaddr from "ipaddr.js";
import type { Secret } from "../../base/secret.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Spec } from "../../spec/cluster.ts";
import { AUTOSCALER_SECRETS, autoscalerPod } from "./autoscaler.ts";
import { CLOUD_CONFIG } from "./cloud-conf.ts";
import {
  CLOUD_CONFIG_VOLUME,
  CONTROLLER,
  type ControllerInput,
  controllerContainer,
  controllerRights,
} from "./cloud-controller.ts";
import { mirrored } from "./images.ts";
import { secret, workload } from "./objects.ts";

/** Whom the hosted controller's certificate names. */
export const HOSTED_USER = `davit:${CONTROLLER}`;
export const KUBECONFIG_SECRET = `${CONTROLLER}-kubeconfig`;
const OPENVPN_SECRET = `${CONTROLLER}-openvpn`;
export const HOSTED_SECRETS = [CLOUD_CONFIG, KUBECONFIG_SECRET, OPENVPN_SECRET, ...Object.values(AUTOSCALER_SECRETS)];

const KUBECONFIG_FOLDER = "/etc/kubernetes/kubeconfig";
const OPENVPN_FOLDER = "/etc/openvpn/pki";

type OpenVPN = NonNullable<Spec["addons"]["controller"]["hosted"]["openVPN"]>;
export type OpenVPNFiles = Record<"ca" | "cert" | "key", Secret>;

export function hostedNamespace(spec: Spec | undefined, clusterName: string): string {
  return spec?.addons.controller.hosted.namespace ?? `davit-${clusterName}`;
}

/** What the workload cluster needs for it. */
export function hostedRights(): KubeObject[] {
  return controllerRights({ apiGroup: "rbac.authorization.k8s.io", kind: "User", name: HOSTED_USER });
}

export function hostedDeployment(input: ControllerInput, { autoscaled = false } = {}): KubeObject {
  const { spec, clusterName, checksum } = input;
  const { clusterDNS, openVPN } = spec.addons.controller.hosted;
  const controller = controllerContainer(input, {
    flags: { kubeconfig: `${KUBECONFIG_FOLDER}/kubeconfig` },
    mounts: [{ name: "kubeconfig", mountPath: KUBECONFIG_FOLDER, readOnly: true }],
  });
  const autoscaler = autoscaled ? autoscalerPod(spec) : { containers: [], volumes: [] };
  return workload("Deployment", {
    name: CONTROLLER,
    namespace: hostedNamespace(spec, clusterName),
    checksum,
    // Two pods would log in to the VPN with one certificate, and the server would drop each in turn.
    // Nor may there be two providers.
    spec: { replicas: 1, strategy: { type: openVPN || autoscaled ? "Recreate" : "RollingUpdate" } },
    pod: {
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      ...(clusterDNS && workloadDNS(spec)),
      containers: [controller, ...(openVPN ? [openVPNContainer(openVPN, spec)] : []), ...autoscaler.containers],
      volumes: [
        CLOUD_CONFIG_VOLUME,
        { name: "kubeconfig", secret: { secretName: KUBECONFIG_SECRET } },
        ...(openVPN ? [{ name: "openvpn", secret: { secretName: OPENVPN_SECRET, defaultMode: 0o400 } }] : []),
        ...autoscaler.volumes,
      ],
    },
  });
}

/** Its Secrets other than `cloud-config`. */
export function hostedSecrets(namespace: string, kubeconfig: Secret, vpn: OpenVPNFiles | undefined): KubeObject[] {
  const files = vpn && { "ca.crt": vpn.ca.reveal(), "tls.crt": vpn.cert.reveal(), "tls.key": vpn.key.reveal() };
  return [
    secret(KUBECONFIG_SECRET, namespace, { kubeconfig: kubeconfig.reveal() }),
    ...(files ? [secret(OPENVPN_SECRET, namespace, files)] : []),
  ];
}

function workloadDNS({ kubernetes: { serviceCIDRs, dnsDomain } }: Spec): object {
  // kubeadm gives the DNS Service the tenth address of the first range.
  const [range = ""] = serviceCIDRs;
  const bytes = (range.includes(":") ? ipaddr.IPv6 : ipaddr.IPv4).networkAddressFromCIDR(range).toByteArray();
  const server = ipaddr.fromByteArray([...bytes.slice(0, -1), (bytes.at(-1) ?? 0) + 10]).toString();
  return {
    dnsPolicy: "None",
    dnsConfig: {
      nameservers: [server],
      searches: [`kube-system.svc.${dnsDomain}`, `svc.${dnsDomain}`, dnsDomain],
      options: [{ name: "ndots", value: "5" }],
    },
  };
}

function openVPNContainer({ image, host, port, protocol, extraArgs }: OpenVPN, { kubernetes }: Spec): object {
  return {
    name: "openvpn-client",
    image: mirrored(image, kubernetes.registry),
    command: ["openvpn"],
    args: [
      ["--client", "--nobind", "--dev", "tun"],
      ["--remote", host, String(port), protocol === "tcp" ? "tcp-client" : "udp"],
      ["--remote-cert-tls", "server"],
      ["--ca", `${OPENVPN_FOLDER}/ca.crt`, "--cert", `${OPENVPN_FOLDER}/tls.crt`, "--key", `${OPENVPN_FOLDER}/tls.key`],
      extraArgs,
    ].flat(),
    resources: { requests: { cpu: "10m", memory: "16Mi" }, limits: { cpu: "500m", memory: "64Mi" } },
    // Container runtimes give /dev/net/tun to privileged containers only.
    securityContext: { privileged: true, runAsUser: 0 },
    volumeMounts: [{ name: "openvpn", mountPath: OPENVPN_FOLDER, readOnly: true }],
  };
}
