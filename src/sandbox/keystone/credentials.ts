import { randomBytes } from "node:crypto";
import { z } from "zod";
import { byId, discard, microTime } from "../cloud.ts";
import { type Call, NO_CONTENT, ok, type Routes, refuse, unwrap } from "../http/api.ts";
import { fieldFilter } from "../http/lists.ts";
import type { ApplicationCredential } from "./records.ts";
import { parse, rolesOf } from "./tokens.ts";

const PATH = "/v3/users/:id/application_credentials";

const schema = z.object({
  name: z.string().min(1).max(255),
  description: z.string().nullable().default(null),
  secret: z.string().nullish(),
  expires_at: z.string().nullish(),
  unrestricted: z.boolean().default(false),
  roles: z.array(z.object({ id: z.string().optional(), name: z.string().optional() })).default([]),
  access_rules: z
    .array(z.object({ service: z.string(), method: z.string(), path: z.string().startsWith("/") }))
    .optional(),
});

export const credentialRoutes: Routes = {
  [`GET ${PATH}`]: (call) =>
    ok({
      application_credentials: own(call, "list")
        .filter(fieldFilter(call.query, ["name"]))
        .map(view),
      links: { self: call.href, next: null, previous: null },
    }),

  [`GET ${PATH}/:child`]: (call) => ok({ application_credential: view(find(call, "get")) }),

  [`POST ${PATH}`](call) {
    const others = own(call, "create");
    checkUnrestricted(call);
    const { roles, secret, expires_at, ...fields } = parse(schema, unwrap(call.body, "application_credential"));
    if (others.some(({ name }) => name === fields.name)) {
      refuse(
        409,
        `Conflict occurred attempting to store application_credential - Duplicate entry found with name ${fields.name}.`,
      );
    }
    const held = rolesOf(call.cloud, call.token);
    const granted = roles.map(
      (role) =>
        held.find(({ id, name }) => id === role.id || name === role.name) ??
        refuse(
          400,
          `Invalid application credential: Could not find role assignment with role: ${role.id ?? role.name}.`,
        ),
    );
    const credential: ApplicationCredential = {
      ...fields,
      id: randomBytes(16).toString("hex"),
      secret: secret ?? randomBytes(64).toString("base64url"),
      user_id: call.token.user_id,
      project_id: call.project,
      expires_at: expires_at ? expiry(call, expires_at) : null,
      roles: granted.length > 0 ? granted : held,
    };
    call.state.applicationCredentials.push(credential);
    return { status: 201, body: { application_credential: credential } };
  },

  [`DELETE ${PATH}/:child`](call) {
    const { id } = find(call, "delete");
    checkUnrestricted(call);
    discard(call.state.applicationCredentials, (credential) => credential.id === id);
    discard(call.state.tokens, (token) => token.application_credential_id === id);
    return NO_CONTENT;
  },
};

const view = ({ secret: _, ...credential }: ApplicationCredential): object => credential;

function own(call: Call, action: string): ApplicationCredential[] {
  if (!call.cloud.profile.applicationCredentials) refuse(404, "The resource could not be found.");
  if (call.params.id !== call.token.user_id) {
    refuse(403, `You are not authorized to perform the requested action: identity:${action}_application_credential.`);
  }
  return call.state.applicationCredentials.filter(({ user_id }) => user_id === call.token.user_id);
}

function find(call: Call, action: string): ApplicationCredential {
  const id = call.params.child;
  return byId(own(call, action), id) ?? refuse(404, `Could not find Application Credential: ${id}.`);
}

function checkUnrestricted({ state, token }: Call): void {
  if (byId(state.applicationCredentials, token.application_credential_id)?.unrestricted === false) {
    refuse(
      403,
      "Using method 'application_credential' is not allowed for managing additional application credentials.",
    );
  }
}

function expiry(call: Call, text: string): string {
  const time = Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text}Z`);
  if (Number.isNaN(time)) refuse(400, "Timestamp not in expected format.");
  if (time <= call.cloud.now()) refuse(400, "The 'expires_at' must not be before now.");
  return microTime(time);
}
