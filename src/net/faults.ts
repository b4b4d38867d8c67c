import { messageOf } from "../base/problems.ts";

const NETWORK_FAULTS: Record<string, string> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was cut",
  EPIPE: "the connection was cut",
  UND_ERR_SOCKET: "the connection was cut",
  EHOSTUNREACH: "there is no route to it",
  ENETUNREACH: "there is no route to it",
  ENOTFOUND: "its name does not resolve",
  UND_ERR_HEADERS_TIMEOUT: "it did not answer in time",
  UND_ERR_BODY_TIMEOUT: "it did not answer in time",
};

/** Why something failed, as the end of a sentence. */
export function reasonOf(thrown: unknown): string {
  return NETWORK_FAULTS[(thrown as NodeJS.ErrnoException).code ?? ""] ?? messageOf(thrown).trim().replace(/\.$/, "");
}
