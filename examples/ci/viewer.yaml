# What `davit plan --viewer-kubeconfig` reads. List this file in `addons.manifests`, apply, and make the kubeconfig:
#   davit kubeconfig prod --user ci-plan --group davit:viewers --ttl 31d
# Kubernetes' own role `view` is not enough, because it cannot read Nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: davit:viewer
rules:
  # By name, since * would open Secrets, and the kubelets through nodes/proxy.
  - apiGroups: [""]
    resources:
      - configmaps
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [get, list]
  # Add the groups of your add-ons' custom resources here. The plan names those that it misses.
  - apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - certificates.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
    resources: ["*"]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: davit:viewers
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "davit:viewer" }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "davit:viewers" }
