import { z } from "zod";
import { type Clock, MINUTE } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { catalogEntries } from "./catalog.ts";
import { under } from "./collection.ts";
import type { Auth, CloudConfig, KeystoneRef } from "./config.ts";
import { OpenStackError } from "./errors.ts";
import { id, list, optional, text, timestamp } from "./fields.ts";
import type { Client, Tokens } from "./http/client.ts";
import { parse } from "./service.ts";

const RENEW_BEFORE = 2 * MINUTE;

const identity = z.object({ id, name: text });
const tokenFields = z.object({
  issued_at: timestamp,
  expires_at: timestamp,
  user: identity,
  project: optional(identity),
  roles: list(under("name", z.string())),
  catalog: catalogEntries,
});
const tokenBody = under("token", tokenFields);
const tokenHeader = under("x-subject-token", z.string().min(1));

type Grant = z.output<typeof tokenFields> & { token: Secret; project: z.output<typeof identity> };

/** Logs in, and keeps one token fresh for all requests. */
export async function logIn(client: Client, config: CloudConfig, clock: Clock): Promise<Grant & { tokens: Tokens }> {
  const first = await requestToken(client, config);
  const hold = (grant: Grant) => ({ token: grant.token, until: clock.now() + usefulLife(grant, config.auth) });
  let held = hold(first);
  let renewing: Promise<Secret> | undefined;

  async function renew(): Promise<Secret> {
    const grant = await requestToken(client, config);
    // Seen from another project, everything would seem to be gone.
    if (grant.project.id !== first.project.id) {
      throw failure("project-changed", `The credentials of cloud "${config.name}" now log in to another project.`, {
        hint: "Set `project_id` in them, and run the command again.",
      });
    }
    held = hold(grant);
    return held.token;
  }

  const tokens: Tokens = {
    async current() {
      if (clock.now() < held.until) return held.token;
      renewing ??= renew().finally(() => {
        renewing = undefined;
      });
      return renewing;
    },
    discard(token) {
      if (token === held.token) held.until = -Infinity;
    },
  };
  return { ...first, tokens };
}

/** Both times are Keystone's, so a wrong clock on this machine does no harm. */
function usefulLife({ issued_at = "", expires_at = "" }: Grant, auth: Auth): number {
  const life = Date.parse(expires_at) - Date.parse(issued_at);
  // A token that was made from a token expires with it, so renewing early gains nothing.
  return life > 0 && auth.type !== "token" ? life - Math.min(RENEW_BEFORE, life / 2) : Infinity;
}

async function requestToken(client: Client, config: CloudConfig): Promise<Grant> {
  const { auth, authURL } = config;
  const secret = auth.type === "password" ? auth.password : auth.type === "token" ? auth.token : auth.secret;
  // A token that comes with no project is used as it is: exchanging it would lose its scope.
  const asItIs = auth.type === "token" && !auth.project;
  const { project, ...grant } = await client
    .send({
      service: "identity",
      url: new URL(`${authURL}/auth/tokens`),
      readOnly: true,
      secrets: [secret],
      ...(asItIs
        ? { method: "GET", headers: { "x-auth-token": secret.reveal(), "x-subject-token": secret.reveal() } }
        : { method: "POST", json: { auth: loginBody(auth) } }),
      decode: (reply) => ({
        ...parse(tokenBody, reply),
        token: new Secret(asItIs ? secret.reveal() : tokenHeader.parse(reply.headers)),
      }),
    })
    .catch((thrown) => {
      throw explained(thrown, config);
    });
  if (project) return { ...grant, project };
  throw failure("project-missing", `The credentials of cloud "${config.name}" name no project.`, {
    hint: `Add \`project_name\` or \`project_id\` (OS_PROJECT_NAME or OS_PROJECT_ID) to ${config.source}.`,
  });
}

function loginBody(auth: Auth): object {
  if (auth.type === "applicationCredential") {
    // Keystone refuses a scope here: the credential has its own.
    const credential = auth.id ? { id: auth.id } : { name: auth.name, user: auth.user && reference(auth.user) };
    const application_credential = { ...credential, secret: auth.secret };
    return { identity: { methods: ["application_credential"], application_credential } };
  }
  const proof =
    auth.type === "token" ? { id: auth.token } : { user: { ...reference(auth.user), password: auth.password } };
  return {
    identity: { methods: [auth.type], [auth.type]: proof },
    scope: auth.project && { project: reference(auth.project) },
  };
}

function reference({ id, name, domain }: KeystoneRef): object {
  return id ? { id } : { name, domain: domain?.id ? { id: domain.id } : domain };
}

function explained(thrown: unknown, { auth, authURL, source }: CloudConfig): unknown {
  if (!(thrown instanceof OpenStackError)) return thrown;
  const unknownCredential = thrown.status === 404 && /could not find|token/i.test(thrown.message.split(": ")[1] ?? "");
  if (thrown.status !== 401 && !unknownCredential) return thrown;

  const [what, hint] = describe(auth, source);
  const locked = /expired|locked|disabled/i.test(thrown.message) ? `\n${thrown.message}` : "";
  const message = `Keystone at ${authURL} did not accept ${what}.${locked}`;
  const { service, method, requestId } = thrown;
  return new OpenStackError({ code: "login-refused", message, hint }, { service, method, requestId, status: 401 });
}

function describe(auth: Auth, source: string): [what: string, hint: string] {
  switch (auth.type) {
    case "password": {
      const project = auth.project ? ` for project "${auth.project.name ?? auth.project.id}"` : "";
      return [
        `the login of user "${auth.user.name ?? auth.user.id}"${project}`,
        `Check the password, user, project and their domains in ${source}.`,
      ];
    }
    case "applicationCredential":
      return [
        `the application credential "${auth.id ?? auth.name}"`,
        `Check its id and secret in ${source}. It may also have expired or been deleted.`,
      ];
    case "token":
      return ["the token", `It has probably expired. Put a new one in ${source}, or use an application credential.`];
  }
}
