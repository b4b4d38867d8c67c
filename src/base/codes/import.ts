export const IMPORT = {
  title: "Reading Cluster API manifests",
  intro: "See [Cluster API](cluster-api.md).",
  rows: [
    {
      codes: ["variable-missing"],
      cause: "A variable has no value.",
      remedy: "Pass `--var` or `--var-file`, or set it in the environment.",
    },
    {
      codes: ["variable-empty", "field-empty"],
      cause: "A field that [guards or counts](cluster-api.md#empty-variables) something has come out empty.",
      remedy: "Give the variable a value or a default, or take the field out.",
    },
    {
      codes: ["variable-name-mismatch"],
      cause: "A default is used, and the name is set in another letter case.",
      remedy: "Spell it as the template does.",
    },
    {
      codes: ["variable-file-invalid"],
      cause: "A file of variables holds something other than assignments.",
      remedy: "Write `NAME=value` lines.",
    },
    {
      codes: ["substitution-invalid"],
      cause: "`${...}` is in no [form](cluster-api.md#variables) that Flux knows.",
      remedy: "Correct it, or write `$${` to keep the text.",
    },
    {
      codes: ["environment-in-script"],
      cause: "Your environment fills a variable in text for the machines.",
      remedy: "Write `$${NAME}`, or pass it with `--var`.",
    },
    {
      codes: ["kustomize-not-run"],
      cause: "Kustomize would change the cluster, and Davit only follows `resources`.",
      remedy: "Pipe `kustomize build` to Davit.",
    },
    {
      codes: ["object-not-found", "object-duplicated"],
      cause: "An object that another names is absent, or there twice.",
      remedy: "Give each once.",
    },
    {
      codes: ["kind-unsupported", "api-version-unsupported", "ignition-unsupported"],
      cause: "Davit does not [read](cluster-api.md#what-is-read) that kind, version or Ignition.",
      remedy: "Use kubeadm, MachineDeployments and cloud-init, in v1beta1 or v1beta2.",
    },
    {
      codes: ["field-unsupported"],
      cause: "A field cannot be carried over.",
      remedy: "Remove it, as the hint says.",
    },
    {
      codes: ["object-ignored", "flag-ignored"],
      cause: "An object or a flag is left out.",
      remedy: "Remove it, if you do not need it.",
    },
    {
      codes: ["kubeadm-path-unsupported"],
      cause: "A command or file uses Cluster API's `/run/kubeadm` configuration, which Davit does not write.",
      remedy: "Use the settings under `kubernetes`, `kubelet` or `patches`.",
    },
    {
      codes: ["cni-missing"],
      cause: "The manifests bring no CNI.",
      remedy: "Pass `--cni`, or install your own.",
    },
    {
      codes: ["autoscaler-unsupported"],
      cause: "The pool will not scale by itself.",
      remedy: "Change its `replicas`.",
    },
    {
      codes: ["vip-assumed"],
      cause: "With no balancer, the endpoint becomes a VIP.",
      remedy: "Choose the holder with `--vip-holder`.",
    },
    {
      codes: ["service-vips-unsupported"],
      cause: "Davit's kube-vip holds no address for Services.",
      remedy: "Install one for them as an add-on.",
    },
    {
      codes: ["network-assumed", "security-groups-assumed"],
      cause: "Davit makes these, though the manifests name none.",
      remedy: "Nothing, or name your own.",
    },
    {
      codes: ["user-ignored"],
      cause: "The user is not made, and its keys go to the image's.",
      remedy: "Log in as that user.",
    },
    {
      codes: ["credentials-assumed"],
      cause: "The identity Secret is not usable, so your clouds.yaml is.",
      remedy: "Choose the entry with `--cloud`.",
    },
  ],
} as const;
