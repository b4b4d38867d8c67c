export const CLOUD = {
  title: "Credentials and the cloud",
  intro:
    "See [credentials](credentials.md). A refusal quotes the service and its request id, which the cloud's operator can look up.",
  rows: [
    {
      codes: ["credentials-missing"],
      cause: "There is no clouds.yaml and no `OS_AUTH_URL`, or a DavitCluster object names no Secret.",
      remedy: "Save clouds.yaml in `~/.config/openstack`, give `--openrc`, or set `credentialsRef.name`.",
    },
    {
      codes: ["cloud-ambiguous", "cloud-not-found"],
      cause: "No entry of clouds.yaml is chosen, or it has no such entry.",
      remedy: "Name one with `--cloud`.",
    },
    {
      codes: ["credentials-invalid"],
      cause: "A setting, a line or a client certificate is unusable.",
      remedy: "Mend what the message names.",
    },
    {
      codes: ["profile-not-found"],
      cause: "No clouds-public.yaml defines the profile.",
      remedy: "Give `auth_url`.",
    },
    {
      codes: ["auth-type-unsupported"],
      cause: "Davit has no such way to log in.",
      remedy: "Use an application credential.",
    },
    {
      codes: ["password-missing"],
      cause: "The credentials hold no password.",
      remedy: "Set `OS_PASSWORD`, or put it in secure.yaml.",
    },
    {
      codes: ["login-refused"],
      cause: "Keystone refused the login.",
      remedy: "Check the secret, user, project and domains.",
    },
    {
      codes: ["project-missing", "project-changed"],
      cause: "The login has no project, or led to another during the run.",
      remedy: "Set `project_id`.",
    },
    {
      codes: ["region-ambiguous", "region-not-found"],
      cause: "The cloud has several regions, or not that one.",
      remedy: "Name one of those listed.",
    },
    {
      codes: ["service-missing"],
      cause: "The catalog lacks a service that the file needs.",
      remedy: "Try another `interface` or an endpoint override, or do without that feature.",
    },
    {
      codes: ["certificate-untrusted"],
      cause: "The cloud's CA is not trusted.",
      remedy: "Give it as `cacert`.",
    },
    {
      codes: ["tls-failed"],
      cause: "TLS failed for another reason.",
      remedy: "Check the URL, your clock, and `cert` and `key`.",
    },
    {
      codes: ["cloud-unreachable"],
      cause: "The service does not answer.",
      remedy: "Check `auth_url`, the VPN and `HTTPS_PROXY`.",
    },
    {
      codes: ["proxy-invalid", "proxy-login-refused"],
      cause: "The proxy's URL is wrong, or it wants a login.",
      remedy: "Write `http://user:password@host:port`.",
    },
    {
      codes: ["reply-invalid", "listing-endless"],
      cause: "The reply is not OpenStack's, or its pages never end.",
      remedy: "Check the address and any proxy on the way.",
    },
    {
      codes: ["redirect-refused"],
      cause: "The cloud redirects to another origin.",
      remedy: "Put the final URL in your credentials.",
    },
    {
      codes: ["token-refused"],
      cause: "A service refuses Keystone's tokens.",
      remedy: "Tell the cloud's operator.",
    },
    {
      codes: ["request-forbidden"],
      cause: "Your roles do not allow the request.",
      remedy: "Ask the cloud's operator.",
    },
    {
      codes: ["request-conflict", "request-refused"],
      cause: "The service refused the request.",
      remedy: "Mend what it names, and run again.",
    },
    {
      codes: ["cloud-unavailable", "request-rate-limited"],
      cause: "An outage or a rate limit outlasted the retries.",
      remedy: "Run again later.",
    },
  ],
} as const;
