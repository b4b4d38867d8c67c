// Reads back the login that `cloudConfigSecret` wrote.
import { Secret } from "../../base/secret.ts";
import { fromBase64, type KubeObject } from "../../kubernetes/api.ts";
import type { Auth, KeystoneRef } from "../../openstack/config.ts";
import type { CloudConfInput } from "./cloud-conf.ts";

type Settings = Readonly<Record<string, string | undefined>>;

const UNESCAPED: Settings = { n: "\n", t: "\t" };

export function globalSettingsIn({ data }: KubeObject): Settings {
  const text = fromBase64(Object(data)["cloud.conf"]);
  const section = text.split(/\n(?=\[)/).find((each) => each.startsWith("[Global]")) ?? "";
  const settings = [...section.matchAll(/(?<=\n)([a-z0-9-]+) = (?:"([^\n]*)"|([^\n]*))/g)].map(
    ([, key, quoted, bare]) => [key, quoted?.replace(/\\(.)/g, (_, letter) => UNESCAPED[letter] ?? letter) ?? bare],
  );
  return Object.fromEntries(settings);
}

export function loginIn(secret: KubeObject): CloudConfInput["cloud"] | undefined {
  const settings = globalSettingsIn(secret);
  const [auth, authURL] = [authIn(settings), settings["auth-url"]];
  if (!auth || !authURL) return undefined;
  const [cacert, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map(
    (name) => fromBase64(Object(secret.data)[name]) || undefined,
  );
  return {
    authURL,
    auth,
    region: settings.region,
    interface: (["internal", "admin"] as const).find((each) => each === settings["os-endpoint-type"]) ?? "public",
    tls: { verify: settings["tls-insecure"] !== "true", cacert, cert, key: key ? new Secret(key) : undefined },
  };
}

function authIn(settings: Settings): Auth | undefined {
  const named = (what: "user" | "tenant", nameKey: string): KeystoneRef => ({
    id: settings[`${what}-id`],
    name: settings[nameKey],
    domain: { id: settings[`${what}-domain-id`], name: settings[`${what}-domain-name`] },
  });
  const { password, "application-credential-secret": secret } = settings;
  const user = named("user", "username");
  if (secret) {
    const [id, name] = [settings["application-credential-id"], settings["application-credential-name"]];
    return { type: "applicationCredential", id, name, user, secret: new Secret(secret) };
  }
  if (!password) return undefined;
  return { type: "password", user, password: new Secret(password), project: named("tenant", "tenant-name") };
}
