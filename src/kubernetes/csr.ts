import { isIP } from "node:net";
import { isDeepStrictEqual } from "node:util";
import ipaddr from "ipaddr.js";
import { path } from "../openstack/service.ts";
import { type Condition, fromBase64, type Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";

interface Machine {
  name: string;
  /** As the cloud lists them. A node's own word for its addresses proves nothing. */
  addresses: readonly string[];
}

interface SigningRequest {
  metadata: Metadata;
  spec: { signerName: string; request: string; username?: string; groups?: string[]; usages?: string[] };
  status?: { conditions?: Condition[] };
}

const REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const USAGES = ["digital signature", "key encipherment", "server auth"];
const APPROVED = { type: "Approved", status: "True", reason: "DavitApproved", message: "It matches the server." };

/** Each kubelet's open request for a serving certificate in its own name. */
export async function listKubeletRequests(
  k: Kubernetes,
  machines: readonly Machine[],
): Promise<{ machine: string; request: SigningRequest }[]> {
  const found = [];
  const byUser = new Map(machines.map((each) => [`system:node:${each.name}`, each]));
  for (const request of (await k.list<SigningRequest>(REQUESTS)).filter(awaitsServingCertificate)) {
    const machine = byUser.get(request.spec.username ?? "");
    if (machine && (await namesOnly(machine, fromBase64(request.spec.request))))
      found.push({ machine: machine.name, request });
  }
  return found;
}

/** Approves those requests, and gives the machines' names. */
export async function approveKubeletCertificates(k: Kubernetes, machines: readonly Machine[]): Promise<string[]> {
  const approved: string[] = [];
  for (const { machine, request } of await listKubeletRequests(k, machines)) {
    const body = { ...request, status: { conditions: [APPROVED] } };
    const approval = k.request({ method: "PUT", path: REQUESTS + path`/${request.metadata.name}/approval`, body });
    if (await approval.catch(ignoring(404, 409))) approved.push(machine);
  }
  return approved;
}

function awaitsServingCertificate({ spec, status }: SigningRequest): boolean {
  return (
    spec.signerName === "kubernetes.io/kubelet-serving" &&
    !status?.conditions?.length &&
    (spec.groups ?? []).includes("system:nodes") &&
    (spec.usages ?? []).every((usage) => USAGES.includes(usage))
  );
}

async function namesOnly({ name, addresses }: Machine, pem: string): Promise<boolean> {
  await import("reflect-metadata");
  const { Pkcs10CertificateRequest, SubjectAlternativeNameExtension } = await import("@peculiar/x509");
  const canonical = (address: string): string => (isIP(address) ? ipaddr.parse(address).toNormalizedString() : "");
  const isOwn = ({ type, value }: { type: string; value: string }): boolean =>
    type === "dns" ? value === name : type === "ip" && addresses.some((own) => canonical(own) === canonical(value));
  try {
    const { subjectName, extensions } = new Pkcs10CertificateRequest(pem);
    const subject = [subjectName.getField("CN"), subjectName.getField("O")];
    const names = extensions.flatMap((each) =>
      each instanceof SubjectAlternativeNameExtension ? each.names.items : [],
    );
    return (
      isDeepStrictEqual(subject, [[`system:node:${name}`], ["system:nodes"]]) && names.length > 0 && names.every(isOwn)
    );
  } catch {
    // What cannot be read cannot be vouched for.
    return false;
  }
}
