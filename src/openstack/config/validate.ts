import { X509Certificate } from "node:crypto";
import { attempt } from "../../base/attempt.ts";
import type { Code } from "../../base/codes/table.ts";
import { DavitError, error, type Problem } from "../../base/problems.ts";
import { Secret } from "../../base/secret.ts";
import { nearest } from "../../base/suggest.ts";
import type { Auth, CloudConfig, KeystoneRef } from "../config.ts";
import type { CloudSettings, SelectedCloud } from "./settings.ts";

export type PEMSetting = "cacert" | "cert" | "key";

const AUTH_TYPES: ReadonlyMap<string, Auth["type"]> = new Map([
  ["password", "password"],
  ["applicationcredential", "applicationCredential"],
  ["token", "token"],
]);

const SERVICE_SETTING = /^(compute|network|load_balancer|image|block_storage|object_store)_(region_name|interface)$/;

/** Checks one cloud's settings, whose PEM files have been read, and reports all that is wrong with them at once. */
export function toCloudConfig({ name, source, settings }: SelectedCloud): CloudConfig {
  const check = new Check(settings, `Cloud "${name}" in ${source}`);
  const config: CloudConfig = {
    name,
    source,
    authURL: authURLOf(check),
    auth: authOf(check),
    region: settings.region_name,
    interface: interfaceOf(check, "interface"),
    endpointOverrides: overridesOf(check),
    services: servicesOf(check),
    tls: tlsOf(check),
    clusterProxy: settings.cluster_proxy && check.url("cluster_proxy"),
  };
  if (check.problems.length > 0) throw new DavitError(check.problems);
  return config;
}

/** Collects problems. Its messages name settings and never quote values, which a slip can make a password. */
class Check {
  readonly settings: CloudSettings;
  readonly problems: Problem[] = [];
  readonly #subject: string;

  constructor(settings: CloudSettings, subject: string) {
    this.settings = settings;
    this.#subject = subject;
  }

  fail(what: string, hint: string, code: Code = "credentials-invalid"): void {
    this.problems.push(error(code, `${this.#subject} ${what}.`, { hint }));
  }

  required(
    key: string,
    hint = `Set \`${key}\` in clouds.yaml, or OS_${key.toUpperCase()} with the other variables.`,
  ): string {
    const value = this.settings[key];
    if (value !== undefined) return value;
    const given = Object.keys(this.settings).filter((each) => this.settings[each] && !each.includes(key));
    const [typo] = nearest(
      key,
      given.filter((each) => /^\w+$/.test(each) && Math.abs(each.length - key.length) < 2),
    );
    const code = key === "password" ? "password-missing" : undefined;
    this.fail(`has no \`${key}\``, typo ? `Is \`${typo}\` a misspelling of it? ${hint}` : hint, code);
    return "";
  }

  /** Profiles write `{region_name}` in their URLs, and some leave out the scheme. */
  url(key: string): string {
    const written = this.required(key);
    const filled = written.replace(/\{(region_name|project_id)\}/g, (_, name) => this.required(name) || "x");
    const url = filled.includes("://") ? filled : `${key === "cluster_proxy" ? "http" : "https"}://${filled}`;
    if (written && !(/^https?:\/\/[^\s?#]+$/i.test(url) && URL.canParse(url))) {
      this.fail(`has \`${key}\` set to something other than a URL`, "Write it as https://host:port/path.");
    }
    return url.replace(/\/+$/, "");
  }

  flag(key: string): boolean | undefined {
    const value = this.settings[key];
    if (value === undefined) return undefined;
    if (!/^(true|yes|on|1|false|no|off|0)$/i.test(value)) {
      this.fail(`has \`${key}\` set to neither true nor false`, "Write true or false. A CA's file goes in `cacert`.");
    }
    return /^(true|yes|on|1)$/i.test(value);
  }
}

function authURLOf(check: Check): string {
  const written = check.url("auth_url");
  if (!URL.canParse(written)) return "";
  // A cloud that still hands out /v2.0 has served v3 beside it for a decade.
  const { origin, pathname } = new URL(written);
  return `${origin}${pathname.replace(/(\/v(3|2\.0)(\.\d+)?(\/auth\/tokens)?)?\/*$/i, "")}/v3`;
}

function authOf(check: Check): Auth {
  const { settings } = check;
  const secret = (key: string, hint?: string): Secret => new Secret(check.required(key, hint));
  const domain = (prefix: string): KeystoneRef["domain"] => {
    const [id, name] = [settings[`${prefix}domain_id`], settings[`${prefix}domain_name`]];
    return id || name ? { id, name } : undefined;
  };
  const fallback = domain("") ?? (settings.default_domain ? { id: settings.default_domain } : undefined);
  const domainOf = (own: string, other: string): KeystoneRef["domain"] =>
    domain(own) ?? fallback ?? domain(other) ?? { id: "default" };
  const user = (): KeystoneRef =>
    settings.user_id
      ? { id: settings.user_id, name: settings.username }
      : { name: check.required("username"), domain: domainOf("user_", "project_") };
  const { project_id: id, project_name: name } = settings;
  const project = id ? { id, name } : name ? { name, domain: domainOf("project_", "user_") } : undefined;

  switch (authTypeOf(check)) {
    case "applicationCredential": {
      const { application_credential_id: id, application_credential_name: name } = settings;
      const which = name && !id ? { name, user: user() } : { id: check.required("application_credential_id") };
      return { type: "applicationCredential", ...which, secret: secret("application_credential_secret") };
    }
    case "token":
      if (/[^!-~]/.test(settings.token ?? "")) check.fail("has blanks or line breaks in `token`", "Copy it again.");
      return { type: "token", token: secret("token"), project };
    case "password": {
      const hint = "Set OS_PASSWORD (`read -rs OS_PASSWORD; export OS_PASSWORD`), or add `password` to secure.yaml.";
      return { type: "password", user: user(), password: secret("password", hint), project };
    }
    default:
      return { type: "token", token: new Secret("") };
  }
}

function authTypeOf(check: Check): Auth["type"] | undefined {
  const { auth_type, token, password, username, user_id, application_credential_id, application_credential_name } =
    check.settings;
  if (!auth_type) {
    if (application_credential_id || application_credential_name) return "applicationCredential";
    return token && !(password && (username || user_id)) ? "token" : "password";
  }
  const type = AUTH_TYPES.get(auth_type.toLowerCase().replace(/^v[23]|_/g, ""));
  if (!type) {
    const named = /^\w{1,40}$/.test(auth_type) ? ` ${auth_type}` : "";
    const hint = "Use a password, a token, or an application credential, which the dashboard makes under Identity.";
    check.fail(`uses an \`auth_type\`${named} that Davit does not support`, hint, "auth-type-unsupported");
  }
  return type;
}

function interfaceOf(check: Check, key: string): CloudConfig["interface"] {
  const name = (check.settings[key] ?? "public").toLowerCase().replace(/url$/, "");
  if (name === "public" || name === "internal" || name === "admin") return name;
  check.fail(`has an unknown \`${key}\``, "Choose from: public, internal, admin.");
  return "public";
}

function overridesOf(check: Check): Record<string, string> {
  // In order, so that `x_endpoint_override` comes after `x_endpoint` and wins.
  const keys = Object.keys(check.settings).sort();
  return Object.fromEntries(
    keys.flatMap((key) => {
      const type = /^(\w+?)_endpoint(_override)?$/.exec(key)?.[1];
      return type ? [[type.replaceAll("_", "-"), check.url(key)]] : [];
    }),
  );
}

function servicesOf(check: Check): CloudConfig["services"] {
  const types = Object.keys(check.settings).flatMap((key) => SERVICE_SETTING.exec(key)?.[1] ?? []);
  return Object.fromEntries(
    types.map((type) => [
      type.replaceAll("_", "-"),
      {
        region: check.settings[`${type}_region_name`],
        interface: check.settings[`${type}_interface`] ? interfaceOf(check, `${type}_interface`) : undefined,
      },
    ]),
  );
}

function tlsOf(check: Check): CloudConfig["tls"] {
  const { cacert, cert } = check.settings;
  for (const [setting, pem] of Object.entries({ cacert, cert })) {
    if (pem !== undefined && !attempt(() => new X509Certificate(pem))) {
      check.fail(
        `has no certificate in \`${setting}\``,
        "It must be PEM text that starts with -----BEGIN CERTIFICATE-----.",
      );
    }
  }
  // One file may hold both; the key is then taken out of the part that is not secret.
  const keyBlock = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*-----END [A-Z ]*PRIVATE KEY-----\n?/g;
  const key = cert && (check.settings.key ?? cert.match(keyBlock)?.[0] ?? check.required("key"));
  return {
    verify: check.flag("insecure") !== true && check.flag("verify") !== false,
    cacert: cacert?.replace(keyBlock, ""),
    cert: cert?.replace(keyBlock, ""),
    key: key ? new Secret(key) : undefined,
  };
}
