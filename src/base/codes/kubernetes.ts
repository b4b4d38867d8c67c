export const KUBERNETES = {
  title: "Reaching Kubernetes",
  rows: [
    { codes: ["kubernetes-unreachable"], cause: "The API does not answer from here.", remedy: "Check `davit status` and [who may reach it](endpoints.md#who-may-reach-it)." },
    { codes: ["kubernetes-not-ready", "kubernetes-failed"], cause: "The API answers, but is not ready or fails.", remedy: "Check the control plane's health, and try again." },
    { codes: ["kubernetes-reply-invalid", "kubernetes-certificate-untrusted"], cause: "Something else answers at the address, or its certificate does not fit.", remedy: "Check the address, `endpoint.host` and your clock." },
    { codes: ["kubernetes-unauthorized", "kubernetes-forbidden"], cause: "The login or the request was refused.", remedy: "Check your clock, the user's roles and admission policies." },
    { codes: ["kubernetes-object-invalid"], cause: "The API server rejects an object.", remedy: "Correct it. If the field cannot change, delete the object first." },
    { codes: ["kubernetes-object-not-found", "kubernetes-kind-not-found"], cause: "An object, its namespace or its CRD is missing.", remedy: "Check the name, or install that first." },
    { codes: ["kubernetes-conflict"], cause: "Something else changed the object at the same time.", remedy: "Try again." },
    { codes: ["etcd-unreachable", "etcd-failed", "etcd-unhealthy"], cause: "No member answers, a request failed, or none is fit to back up.", remedy: "See `davit status`; repair or restore." },
    { codes: ["kubeconfig-missing", "kubeconfig-invalid"], cause: "A management cluster's kubeconfig is missing or unusable.", remedy: "Set `KUBECONFIG`, or mend what the message names." },
    { codes: ["kubeconfig-plugin-failed"], cause: "That kubeconfig's credential program failed.", remedy: "Run `kubectl` with it to see why." },
    { codes: ["host-unreachable"], cause: "The bastion or the machine does not answer.", remedy: "Check that it runs, and that its rules admit you." },
    { codes: ["bastion-key-missing", "bastion-login-refused"], cause: "There is no usable key, or the bastion refuses it.", remedy: "Check `bastion.user`, and `privateKeyFile` or the SSH agent." },
    { codes: ["bastion-host-key-mismatch"], cause: "The bastion shows another host key.", remedy: "Update `hostKey` only if you know that it was rebuilt." },
  ],
} as const;
