export const EXPORT = {
  title: "Exporting",
  intro: "See [Cluster API](cluster-api.md#export) and [GitOps](gitops.md).",
  rows: [
    {
      codes: ["field-not-exportable"],
      cause: "The target cannot take that name or setting.",
      remedy: "Change it.",
    },
    {
      codes: ["export-opens-more"],
      cause: "Cluster API would [admit more](cluster-api.md#what-an-export-refuses) than the file does.",
      remedy: "Change the setting as the hint says, or export for the operator.",
    },
    {
      codes: ["secret-withheld"],
      cause: "A variable stands in for a [secret of the cluster file](security.md#secrets-in-the-cluster-file).",
      remedy: "Set that variable, or pass `--with-secrets`.",
    },
    {
      codes: ["field-not-exported"],
      cause: "A setting is left out of the export.",
      remedy: "Provide it there by other means.",
    },
    {
      codes: ["address-missing", "address-assumed"],
      cause: "Cluster API needs the endpoint's address beforehand.",
      remedy: "Set `endpoint.fixedIP`, or first `apply --until prerequisites`.",
    },
    {
      codes: ["prerequisites-missing", "server-group-assumed"],
      cause: "What the export refers to has not been made.",
      remedy: "Run `apply --until prerequisites`.",
    },
    {
      codes: ["prerequisites-unknown"],
      cause: "The cloud could not tell what an earlier `apply` made.",
      remedy: "Check the credentials, or pass `--offline`.",
    },
    {
      codes: ["endpoint-unused"],
      cause: "Cluster API makes its own endpoint, and leaves Davit's unused.",
      remedy: "Nothing. Only a VIP's port can be handed over.",
    },
    {
      codes: ["ssh-user-assumed"],
      cause: "The SSH keys go to the user `capi`.",
      remedy: "Log in as that user.",
    },
    {
      codes: ["cloud-assumed"],
      cause: "The entry of clouds.yaml is a guess.",
      remedy: "Set `cloud`, or pass `--cloud`.",
    },
    {
      codes: ["secret-not-exported"],
      cause: "A Secret is not part of the export.",
      remedy: "Supply it; for credentials, pass `--with-secrets` or `--age-recipient`.",
    },
    {
      codes: ["age-key-not-exported"],
      cause: "Flux needs your age key to decrypt.",
      remedy: "Make the Secret `sops-age`.",
    },
    {
      codes: ["api-version-unstable"],
      cause: "No stable release of the provider serves that API version.",
      remedy: "Export v1beta1.",
    },
    {
      codes: ["controllers-kept"],
      cause: "The repository's controllers differ, and are kept.",
      remedy: "Edit their file to upgrade them.",
    },
    {
      codes: ["folders-not-listed"],
      cause: "A kustomization of yours does not list the new folders.",
      remedy: "Add them to its `resources`.",
    },
    {
      codes: ["name-taken"],
      cause: "A Kustomization, or under the operator an object, of that name is not Davit's.",
      remedy: "Rename or delete it.",
    },
    {
      codes: ["outputs-named"],
      cause: "It names the operator's [outputs](operator.md#outputs).",
      remedy: "Nothing.",
    },
  ],
} as const;
