import { byId, discard } from "../cloud.ts";
import { type Call, header, NO_CONTENT, type OpenCall, ok, refuse, type Service } from "../http/api.ts";
import { fieldFilter } from "../http/lists.ts";
import { hexId } from "../ids.ts";
import { catalog } from "./catalog.ts";
import { credentialRoutes } from "./credentials.ts";
import type { Token } from "./records.ts";
import { login, rolesOf, tokenBody, validToken } from "./tokens.ts";

const version = ({ root }: OpenCall): object => ({
  id: "v3.14",
  status: "stable",
  links: [{ rel: "self", href: `${root}/v3/` }],
});

const subject = (call: Call): Token =>
  validToken(call.cloud, header(call, "x-subject-token")) ?? refuse(404, "Failed to validate token");

export const keystone: Service = {
  offered: () => true,
  open: {
    "GET /": (call) => ({ status: 300, body: { versions: { values: [version(call)] } } }),
    "GET /v3": (call) => ok({ version: version(call) }),
    "POST /v3/auth/tokens": login,
  },
  routes: {
    ...credentialRoutes,
    "GET /v3/auth/tokens"(call) {
      const token = subject(call);
      return { ...ok(tokenBody(call, token)), headers: { "x-subject-token": token.id } };
    },
    "DELETE /v3/auth/tokens"(call) {
      const revoked = subject(call);
      discard(call.state.tokens, (token) => token === revoked);
      return NO_CONTENT;
    },
    "GET /v3/roles"({ cloud, token, query }) {
      if (!rolesOf(cloud, token).some(({ name }) => name === "admin")) {
        refuse(403, "You are not authorized to perform the requested action: identity:list_roles.");
      }
      const names = new Set(["admin", "member", "reader", cloud.profile.balancerRole, ...cloud.profile.roles]);
      const roles = [...names].map((name) => ({ id: hexId(`role ${name}`), name }));
      return ok({ roles: roles.filter(fieldFilter(query, ["name"])) });
    },
    "GET /v3/auth/catalog": (call) => ok({ catalog: catalog(call, call.project) }),
    "GET /v3/auth/projects"({ state, token }) {
      const ids = byId(state.users, token.user_id)?.project_ids ?? [];
      return ok({ projects: ids.map((id) => ({ ...byId(state.projects, id), domain_id: "default", enabled: true })) });
    },
  },
};
