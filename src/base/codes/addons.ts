export const ADDONS = {
  title: "Add-ons",
  intro: "See [add-ons](addons.md) and [closed networks](closed-networks.md).",
  rows: [
    {
      codes: ["download-failed"],
      cause: "A URL cannot be fetched.",
      remedy: "Check it and `HTTPS_PROXY`, or use `DAVIT_ARTIFACTS`.",
    },
    {
      codes: ["checksum-mismatch"],
      cause: "A file differs from its pin.",
      remedy: "Find out why before you change a pin.",
    },
    {
      codes: ["url-not-pinned"],
      cause: "A download has no `sha256`.",
      remedy: "Add what `sha256sum` prints for it.",
    },
    {
      codes: ["artifact-not-found"],
      cause: "The folder of artifacts lacks a file.",
      remedy: "Fetch what `davit export artifacts` lists.",
    },
    {
      codes: ["artifact-replaced"],
      cause: "`SHA256SUMS` in that folder overrides a pin.",
      remedy: "Take the line out to insist on the release.",
    },
    {
      codes: ["manifest-unexpected"],
      cause: "The CNI's file lacks an object that Davit adjusts.",
      remedy: "Use the release, or `cni: none` with yours in `manifests`.",
    },
    {
      codes: ["manifest-entry-invalid"],
      cause: "An entry of `manifests` has fields that do not go together.",
      remedy: "See [its forms](addons.md#manifests).",
    },
    {
      codes: ["manifest-invalid", "manifest-empty"],
      cause: "A document is no Kubernetes object, or there is none.",
      remedy: "Mend the line, or check the path.",
    },
    {
      codes: ["helm-missing"],
      cause: "A chart needs Helm.",
      remedy: "Install 3.16 or later, or set `DAVIT_HELM`.",
    },
    {
      codes: ["chart-not-found", "chart-failed"],
      cause: "There is no such chart, or Helm cannot render it.",
      remedy: "Check its path, version and values. `helm pull` an OCI chart.",
    },
    {
      codes: ["addon-refused"],
      cause: "Kubernetes refused an add-on's object.",
      remedy: "Correct what the message quotes, and apply.",
    },
    {
      codes: ["addon-unhealthy"],
      cause: "An add-on was not healthy in time.",
      remedy: "Fix what its events show, or raise `addons.timeout`, and apply.",
    },
    {
      codes: ["inventory-unreadable"],
      cause: "`kube-system/davit-addons` is damaged, or from a newer release.",
      remedy: "Upgrade Davit. If you delete it, what it listed is never pruned.",
    },
    {
      codes: ["cni-immutable"],
      cause: "Changing the CNI would cut every pod off.",
      remedy: "Put it back. To migrate: apply `none`, then the new one, then replace every machine.",
    },
    {
      codes: ["kube-proxy-missing"],
      cause: "The CNI needs kube-proxy.",
      remedy: "Turn it on, or use Cilium.",
    },
    {
      codes: ["controller-release-unknown"],
      cause: "Davit knows no cloud controller for this Kubernetes.",
      remedy: "Name one in `addons.controller.versions`.",
    },
    {
      codes: ["service-balancers-unsupported"],
      cause: "LoadBalancer Services are off on this cloud.",
      remedy: "Use NodePorts, or see [cloud.conf](addons.md#cloudconf).",
    },
    {
      codes: ["cloud-conf-invalid"],
      cause: "A value holds a carriage return or NUL.",
      remedy: "Take it out.",
    },
    {
      codes: ["cloud-conf-incomplete"],
      cause: "Your extra CAs or endpoint overrides do not reach the cluster's pods.",
      remedy: "Give a private CA as `cacert`. Check that the machines can reach the catalog's addresses.",
    },
    {
      codes: ["cluster-credential-missing"],
      cause: "The cluster has no credential to export, or its service credential is not at hand.",
      remedy: "Apply first, with a cloud controller or Cinder CSI, where clouds.yaml has the service's entry.",
    },
    {
      codes: ["cluster-credential-chosen"],
      cause: "It says whose credential the cluster gets.",
      remedy: "For one that outlives people, name [a service's](addons.md#the-credential).",
    },
    {
      codes: ["cluster-credential-admin"],
      cause: "The credential has an administrator's role, and Davit cannot replace it by itself.",
      remedy: "Apply with `--rotate-credential`.",
    },
    {
      codes: ["role-not-held", "cluster-credential-insufficient"],
      cause: "The credential needs a role that you lack.",
      remedy: "Get the role in the project, or choose `cloudConfig.credential.roles`.",
    },
    {
      codes: ["cluster-credential-unrestricted"],
      cause: "The cloud cannot enforce access rules, so the credential has none.",
      remedy: "Have `service_type` set for each service, then rotate.",
    },
    {
      codes: ["cluster-credential-refused"],
      cause: "Davit cannot make an application credential, and gives no password unasked.",
      remedy: "Name a service credential, or set `useLogin`.",
    },
    {
      codes: ["cluster-credential-mismatch"],
      cause: "The service credential is for another project.",
      remedy: "Give it the cluster's.",
    },
    {
      codes: ["cluster-credential-expiring"],
      cause: "A token would expire under the cluster.",
      remedy: "Use an application credential or a password.",
    },
    {
      codes: ["cluster-credential-not-rotatable"],
      cause: "Davit does not make this credential, or your login cannot make one.",
      remedy: "Change it at its source, or log in with a password.",
    },
    {
      codes: ["controller-not-restarted"],
      cause: "Your own cloud controller still has the old credential.",
      remedy: "Restart it before the next `apply`.",
    },
    {
      codes: ["cluster-credential-left"],
      cause: "An old application credential could not be deleted, and still logs in.",
      remedy: "Have its owner delete it, or an administrator take the owner's roles in the project.",
    },
    {
      codes: ["cluster-credential-exposed"],
      cause: "Cinder CSI needs the credential, although the controller is hosted.",
      remedy: "Turn it off to keep the credential out.",
    },
    {
      codes: ["management-kubeconfig-missing"],
      cause: "Davit has no kubeconfig for the management cluster.",
      remedy: "Give one, or [apply the export](addons.md#hosted) there.",
    },
    {
      codes: ["management-unreachable"],
      cause: "The management cluster cannot be used.",
      remedy: "Check its kubeconfig.",
    },
    {
      codes: ["hosted-namespace-taken"],
      cause: "The namespace or an object in it belongs to something else.",
      remedy: "Give each cluster a namespace of its own.",
    },
    {
      codes: ["hosted-controller-left"],
      cause: "The hosted controller could not be removed.",
      remedy: "Run the hint's `kubectl delete` there.",
    },
    {
      codes: ["local-not-allowed"],
      cause: "A cluster or credentials that came from no file name a local file or variable.",
      remedy: "Use a Secret, a pinned URL, or the PEM text itself.",
    },
    {
      codes: ["secret-unreadable"],
      cause: "The file names a Secret, and there is none to read outside the operator.",
      remedy: "Name a file or a variable.",
    },
  ],
} as const;
