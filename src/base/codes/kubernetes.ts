export const KUBERNETES = {
  title: "Reaching Kubernetes",
  rows: [
    { codes: ["kubernetes-unreachable"], cause: "Davit cannot [reach the API](endpoints.md#who-may-reach-the-api)." },
    { codes: ["kubernetes-not-ready", "kubernetes-failed"], cause: "The API answers, but is unhealthy." },
    { codes: ["kubernetes-reply-invalid", "kubernetes-certificate-untrusted"], cause: "Something other than this cluster answers at the address." },
    { codes: ["kubernetes-unauthorized", "kubernetes-forbidden"], cause: "The login or the request was refused." },
    { codes: ["kubernetes-object-invalid"], cause: "The API server rejects an object." },
    { codes: ["kubernetes-object-not-found", "kubernetes-kind-not-found"], cause: "An object, its namespace or its CRD is missing." },
    { codes: ["kubernetes-conflict"], cause: "Something else changed the object at the same time." },
    { codes: ["etcd-unreachable", "etcd-failed", "etcd-unhealthy"], cause: "etcd does not answer, or is unhealthy." },
    { codes: ["kubeconfig-missing", "kubeconfig-invalid"], cause: "A management cluster's kubeconfig is missing or unusable." },
    { codes: ["kubeconfig-plugin-failed"], cause: "That kubeconfig's credential program failed." },
    { codes: ["host-unreachable"], cause: "The bastion or the machine does not answer." },
    { codes: ["bastion-key-missing", "bastion-login-refused"], cause: "There is no usable key, or the bastion refuses it." },
    { codes: ["bastion-host-key-mismatch"], cause: "The bastion's host key has changed." },
  ],
} as const;
