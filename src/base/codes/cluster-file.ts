export const CLUSTER_FILE = {
  title: "The cluster file",
  intro: "`davit validate` finds these offline. [The cluster file](cluster-file.md) describes every field.",
  rows: [
    {
      codes: ["file-not-text"],
      cause: "The file is not UTF-8, or UTF-16 with a byte order mark.",
      remedy: "Save it as UTF-8.",
    },
    {
      codes: ["file-too-large"],
      cause: "The input is past a [limit](security.md#limits-on-input).",
      remedy: "Check that it is the file you meant.",
    },
    {
      codes: ["syntax-invalid", "alias-invalid"],
      cause: "It is not valid YAML or JSON, or an alias has no usable anchor.",
      remedy: "Mend the line, or the one above it.",
    },
    {
      codes: ["character-invalid"],
      cause: "A character is invisible, or only looks like a quote, dash or space.",
      remedy: "Type that part again.",
    },
    {
      codes: ["key-duplicated", "entry-duplicated"],
      cause: "A key, an entry or a pool's name is there twice.",
      remedy: "Keep one, or rename it.",
    },
    {
      codes: ["cluster-not-described"],
      cause: "No document describes a cluster, or none of that name.",
      remedy: "Give a DavitCluster, or manifests with a Cluster.",
    },
    {
      codes: ["cluster-ambiguous"],
      cause: "The inputs describe more than one.",
      remedy: "Choose with `--name`.",
    },
    {
      codes: ["document-ignored"],
      cause: "A document is not part of the cluster.",
      remedy: "To install it, list its file in `addons.manifests`.",
    },
    {
      codes: ["field-unknown"],
      cause: "There is no such field.",
      remedy: "Take the suggested spelling, or check the indentation.",
    },
    {
      codes: ["field-missing", "field-invalid"],
      cause: "A field is absent, or its value is not allowed.",
      remedy: "Set it as the hint says.",
    },
    {
      codes: ["field-conflict"],
      cause: "Two settings exclude each other.",
      remedy: "Remove one. See [endpoints](endpoints.md).",
    },
    {
      codes: ["field-ignored"],
      cause: "The field has no effect with this endpoint, under the operator, or outside Cluster API.",
      remedy: "Remove it.",
    },
    {
      codes: ["version-too-old"],
      cause: "Kubernetes is older than 1.29, or than a setting needs.",
      remedy: "Use a later one.",
    },
    {
      codes: ["version-unmaintained"],
      cause: "That Kubernetes is no longer maintained.",
      remedy: "[Upgrade](day-two.md#upgrade), one minor at a time.",
    },
    {
      codes: ["flag-invalid", "flag-removed"],
      cause: "A key of `extraArgs` is no flag, or Kubernetes has dropped it.",
      remedy: "Correct or remove it.",
    },
    {
      codes: ["ssh-key-invalid", "certificate-invalid"],
      cause: "An SSH key, a host key or a certificate is malformed, or is a private key.",
      remedy: "Give the whole public part.",
    },
    {
      codes: ["age-key-invalid"],
      cause: "An age key or recipient is malformed.",
      remedy: "A recipient starts with `age1`, and a key with `AGE-SECRET-KEY-`.",
    },
    {
      codes: ["label-invalid"],
      cause: "Kubernetes would refuse the key or value.",
      remedy: "Shorten it, or take out the characters named.",
    },
    {
      codes: ["key-reserved"],
      cause: "The metadata key is one of Davit's [marks](formats.md).",
      remedy: "Use another.",
    },
    {
      codes: ["file-entry-invalid"],
      cause: "An entry of `files` has no single source, or is not in its encoding.",
      remedy: "Give one source, and encode it as stated.",
    },
    {
      codes: ["rule-invalid"],
      cause: "A rule's protocol or ports are impossible.",
      remedy: "Give ports from 1 to 65535, with tcp, udp or sctp.",
    },
    {
      codes: ["rule-open"],
      cause: "A rule admits everything from anywhere.",
      remedy: "Give it a protocol, or name the other end.",
    },
    {
      codes: ["range-family-mismatch", "range-size-invalid", "range-reserved"],
      cause: "A range has the wrong IP version or size, or is reserved.",
      remedy: "Choose another private range.",
    },
    {
      codes: ["range-conflict"],
      cause: "The ranges of pods, Services and nodes overlap.",
      remedy: "Give each its own.",
    },
    {
      codes: ["server-group-conflict"],
      cause: "Two pools give one group two policies.",
      remedy: "Use one policy, or a group each.",
    },
  ],
} as const;
