export const OPERATOR = {
  title: "The operator",
  intro: "A cluster's problems are in its `status.problems`. See [the operator](../tasks/operator.md).",
  rows: [
    { codes: ["secret-not-found"], cause: "A Secret or its key is not in the namespace, or not among the manifests.", remedy: "Make it, or give it decrypted." },
    { codes: ["secret-not-allowed"], cause: "The Secret is a service account's token.", remedy: "Put what is needed in a Secret of its own." },
    { codes: ["host-not-allowed"], cause: "The [host rules](../tasks/operator.md#tenants) forbid that address.", remedy: "Ask whoever runs the operator." },
    { codes: ["host-rule-invalid"], cause: "`--allow-host` or `--deny-host` is malformed, or allows no address.", remedy: "Give names and ranges, with no scheme or port." },
    { codes: ["hosting-not-allowed"], cause: "`--hosted` forbids a hosted controller or its sidecar.", remedy: "Use `inCluster`, or ask whoever runs the operator." },
    { codes: ["backup-failed"], cause: "A scheduled backup failed.", remedy: "Mend what the message names; it is tried again." },
  ],
} as const;
