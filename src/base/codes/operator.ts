export const OPERATOR = {
  title: "The operator",
  intro: "These appear in the object's `status.problems`.",
  rows: [
    { codes: ["secret-not-found"], cause: "A Secret or one of its keys is missing." },
    { codes: ["secret-not-allowed"], cause: "The Secret is a service account token." },
    { codes: ["host-not-allowed"], cause: "The [host rules](operator.md#tenants) forbid that address." },
    { codes: ["host-rule-invalid"], cause: "`--allow-host` or `--deny-host` is invalid." },
    { codes: ["hosting-not-allowed"], cause: "`--hosted` forbids a hosted controller or its sidecar." },
    { codes: ["backup-failed"], cause: "A scheduled backup failed." },
  ],
} as const;
