import type { Environment } from "../net/proxy.ts";

/** Whether a value of --state is a URL. One letter before the colon is a Windows drive. */
export function isShared(state = ""): boolean {
  return /^\s*[a-z][a-z0-9+.-]+:/i.test(state);
}

/** The variables that say where a store in S3 is, and as whom to open it. None is a secret. */
export const S3_SETTINGS =
  /^AWS_(PROFILE|(DEFAULT_)?REGION|ENDPOINT_URL(_S3|_STS)?|(CONFIG|SHARED_CREDENTIALS)_FILE|CA_BUNDLE|ROLE_ARN|WEB_IDENTITY_TOKEN_FILE|EC2_METADATA_DISABLED)$/;

/**
 * What a later run needs to open the store in the same way. A secret's variable wins over a file or a profile, so one
 * that is not in use is written empty: that run's shell may hold another store's.
 */
export function pinStoreVariables(store: string, env: Environment): Environment {
  if (!/^(swift|s3):/.test(store)) return {};
  const key = env.DAVIT_STATE_KEY?.trim()
    ? {}
    : { DAVIT_STATE_KEY: "", DAVIT_STATE_KEY_FILE: env.DAVIT_STATE_KEY_FILE };
  if (store.startsWith("swift:")) return key;
  return {
    ...key,
    ...Object.fromEntries(Object.entries(env).filter(([name]) => S3_SETTINGS.test(name))),
    ...(!env.AWS_ACCESS_KEY_ID?.trim() && { AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "" }),
  };
}
