// A client for S3, from the settings that the `aws` command reads. They are read here, since the client would take them
// from the process and not from the call's `env`, and would end its search for credentials at the metadata address.
import { S3Client, type S3ClientConfig } from "@aws-sdk/client-s3";
import { fromHttp, fromIni, fromInstanceMetadata, fromTokenFile } from "@aws-sdk/credential-providers";
import { parseKnownFiles } from "@smithy/core/config";
import { failure } from "../../base/problems.ts";
import { didYouMean } from "../../base/suggest.ts";
import { readText } from "../../base/text.ts";
import { createAgent } from "../../net/http.ts";
import type { Environment } from "../../net/proxy.ts";
import { requestHandler } from "./handler.ts";

type Section = Record<string, string | undefined>;
type IniOptions = NonNullable<Parameters<typeof fromIni>[0]>;

interface Settings {
  /** Without those that are empty. */
  variables: Section;
  profile: Section;
  /** The profile's section of endpoints. */
  services: Section;
  ini: Pick<IniOptions, "profile" | "filepath" | "configFilepath" | "ignoreCache">;
}

export interface S3 {
  client: S3Client;
  /** For messages. */
  server: string;
}

/** Sends nothing. `withHome` expands a path's tilde. */
export async function connectS3(env: Environment, withHome: (path: string) => string): Promise<S3> {
  const settings = await readSettings(env, withHome);
  const { variables, profile } = settings;
  const bundle = variables.AWS_CA_BUNDLE ?? profile.ca_bundle;
  // Also for the clients that fetch credentials. No region is among it, since SSO has its own.
  const common = {
    requestHandler: requestHandler(createAgent({ env }, bundle ? { ca: await readText(withHome(bundle)) } : {})),
    ignoreConfiguredEndpointUrls: true,
    // The mode "auto" asks the metadata address where it runs.
    defaultsMode: "standard" as const,
  };
  const endpoint = endpointOf("s3", settings);
  // Users can do nothing about which release of the client Davit pins.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  const client = new S3Client({
    ...common,
    endpoint,
    region: variables.AWS_REGION ?? variables.AWS_DEFAULT_REGION ?? profile.region ?? "us-east-1",
    credentials: credentialsOf(settings, { ...common, endpoint: endpointOf("sts", settings) }),
    forcePathStyle: (profile["s3.addressing_style"] ?? (endpoint ? "path" : "virtual")) === "path",
    followRegionRedirects: !endpoint,
    maxAttempts: 6,
    // Ceph's gateway and others refuse the newer checksums. Each write carries Content-MD5 instead.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    expectContinueHeader: false,
  });
  return { client, server: endpoint ? new URL(endpoint).host : "Amazon S3" };
}

async function readSettings(env: Environment, withHome: (path: string) => string): Promise<Settings> {
  const variables: Section = Object.fromEntries(
    Object.entries(env).map(([name, value]) => [name, value?.trim() || undefined]),
  );
  const ini = {
    profile: variables.AWS_PROFILE ?? "default",
    filepath: withHome(variables.AWS_SHARED_CREDENTIALS_FILE ?? "~/.aws/credentials"),
    configFilepath: withHome(variables.AWS_CONFIG_FILE ?? "~/.aws/config"),
    ignoreCache: true,
  };
  const sections = await parseKnownFiles(ini);
  const profile = sections[ini.profile];
  if (!profile && ini.profile !== "default") {
    const hint = didYouMean(ini.profile, Object.keys(sections));
    throw failure("store-unreadable", `AWS_PROFILE names "${ini.profile}", and there is no such profile.`, { hint });
  }
  return { variables, ini, profile: profile ?? {}, services: sections[`services.${profile?.services}`] ?? {} };
}

function endpointOf(service: "s3" | "sts", { variables, profile, services }: Settings): string | undefined {
  const url =
    variables[`AWS_ENDPOINT_URL_${service.toUpperCase()}`] ??
    variables.AWS_ENDPOINT_URL ??
    services[`${service}.endpoint_url`] ??
    profile.endpoint_url ??
    profile[`${service}.endpoint_url`];
  if (url === undefined || (/^https?:\/\/[^@]+$/i.test(url) && URL.canParse(url))) return url;
  throw failure("store-invalid", "AWS_ENDPOINT_URL, or the profile's endpoint_url, is not the URL of a server.", {
    hint: "Write it as https://host or https://host:port, with no user or password.",
  });
}

/** The first source that is set is the only one, so a mistake in it never leads to another account. */
function credentialsOf(settings: Settings, clientConfig: IniOptions["clientConfig"]): S3ClientConfig["credentials"] {
  const { variables, profile, ini } = settings;
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = variables;
  if (accessKeyId && secretAccessKey)
    return { accessKeyId, secretAccessKey, sessionToken: variables.AWS_SESSION_TOKEN };
  if (accessKeyId || secretAccessKey) {
    const message = `${accessKeyId ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID"} is empty or not set.`;
    throw failure("store-unreadable", message, { hint: "Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY." });
  }
  if (variables.AWS_WEB_IDENTITY_TOKEN_FILE) {
    return fromTokenFile({
      webIdentityTokenFile: variables.AWS_WEB_IDENTITY_TOKEN_FILE,
      roleArn: variables.AWS_ROLE_ARN,
      roleSessionName: variables.AWS_ROLE_SESSION_NAME,
      clientConfig,
    });
  }
  if (Object.keys(profile).some((key) => /^(aws_|role_arn|credential_|sso_|login_)/.test(key))) {
    return fromIni({ ...ini, clientConfig });
  }
  if (variables.AWS_CONTAINER_CREDENTIALS_FULL_URI || variables.AWS_CONTAINER_CREDENTIALS_RELATIVE_URI) {
    return fromHttp({
      awsContainerCredentialsFullUri: variables.AWS_CONTAINER_CREDENTIALS_FULL_URI,
      awsContainerCredentialsRelativeUri: variables.AWS_CONTAINER_CREDENTIALS_RELATIVE_URI,
      awsContainerAuthorizationToken: variables.AWS_CONTAINER_AUTHORIZATION_TOKEN,
      awsContainerAuthorizationTokenFile: variables.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE,
    });
  }
  if (variables.AWS_EC2_METADATA_DISABLED === "false") return fromInstanceMetadata(ini);
  throw failure("store-unreadable", "There are no credentials for the store in S3.", {
    hint: "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. For an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false.",
  });
}
