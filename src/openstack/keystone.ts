import { z } from "zod";
import { Secret } from "../base/secret.ts";
import { type Body, type Collection, collection, under } from "./collection.ts";
import { flag, id, list, text, timestamp } from "./fields.ts";
import { path, type Service } from "./service.ts";

const credential = z.object({
  id,
  name: text,
  description: text,
  project_id: text,
  expires_at: timestamp,
  unrestricted: flag(false),
  roles: list(z.object({ id: text, name: text })),
  access_rules: list(z.object({ service: text, method: text, path: text })),
});

const role = z.object({ id, name: text });

export type ApplicationCredential = z.output<typeof credential>;

export interface Keystone {
  /** A login by a restricted application credential may list these, but gets 403 for a write. */
  applicationCredentials(userID: string): Pick<Collection<ApplicationCredential>, "list" | "get" | "delete"> & {
    /** Keystone shows the secret this once. */
    create(body: Body<ApplicationCredential, "secret">): Promise<ApplicationCredential & { secret: Secret }>;
  };
  /** Undefined if there is none, or if the user may not look. */
  findRole(name: string): Promise<z.output<typeof role> | undefined>;
}

const one = "application_credential";
const created = under(one, credential.extend({ secret: z.string().transform((value) => new Secret(value)) }));

export function keystone(service: Service): Keystone {
  return {
    applicationCredentials(userID) {
      const at = path`/users/${userID}/application_credentials`;
      return {
        ...collection(service, { path: at, one, schema: credential, exact: ["name"] }),
        create: (body) => service.json(created, { method: "POST", path: at, json: { [one]: body } }),
      };
    },
    async findRole(name) {
      const roles = await service.find(under("roles", list(role)), {
        path: "/roles",
        query: { name },
        allow: [403, 404],
      });
      return roles?.find((each) => each.name === name);
    },
  };
}
