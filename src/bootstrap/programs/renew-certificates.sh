#!/bin/bash
# Keeps a control-plane machine's certificates from expiring. It needs no API server, and may be cut off at any moment.
set -euo pipefail
shopt -s nullglob
source /etc/davit/settings
source /etc/davit/steps/control-plane.sh
PATH=$PATH:/opt/bin
RENEWED=.renewed
umask 077

# The files that kubeadm renews, from the current folder. The kubelet renews its own.
leaves() {
  local file
  for file in pki/{apiserver*,front-proxy-client,etcd/{server,peer,healthcheck-client}}.{crt,key} \
    {admin,super-admin,controller-manager,scheduler}.conf; do
    [[ ! -e $file ]] || echo "$file"
  done
}

certificate_in() {
  if [[ $1 == *.conf ]]; then sed -n 's/^ *client-certificate-data: //p' "$1" | base64 -d; else cat "$1"; fi
}

# After 50 to 60% of a certificate's life, by the machine's name, so that machines restart on different days.
# That life starts with the file, since kubeadm may date a certificate back to its authority's start.
is_due() {
  local file start end now thousandths
  now=$(date +%s)
  thousandths=$((500 + 0x$(sha256sum <<<"$NAME" | cut -c -8) % 100))
  for file in $(leaves | grep -v '\.key$'); do
    start=$(stat -c %Y "$file")
    end=$(certificate_in "$file" | openssl x509 -noout -enddate) || return 0
    end=$(date -d "${end#*=}" +%s)
    # A file from the future was made while the clock was wrong.
    ((now > start - 300 && now < start + (end - start) * thousandths / 1000)) || return 0
  done
  return 1
}

# kubeadm overwrites its files in place, and cannot renew one that it left half-written. So it works on a copy.
renew_aside() {
  rm -rf "$RENEWED.part"
  mkdir "$RENEWED.part"
  cp -aL pki ./*.conf "$RENEWED.part"
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'mount --bind "$0" /etc/kubernetes; kubeadm certs renew all --config /etc/davit/renewal.yaml' \
    "$RENEWED.part"
  embed_authorities "$RENEWED.part"
  sync -f .
  mv "$RENEWED.part" "$RENEWED"
  sync .
}

# running CONTAINER...: those that have a process.
running() {
  local tasks container
  tasks=$(ctr -n k8s.io tasks list -q) || return
  for container; do [[ $tasks != *"$container"* ]] || echo "$container"; done
}

# The kubelet starts them again. etcd reads its certificates for each connection, so it stays, and with it the quorum.
restart_static_pods() {
  local pod filters=() containers container
  for pod in kube-{vip,controller-manager,scheduler,apiserver}; do
    filters+=("labels.\"io.kubernetes.pod.name\"==$pod-$NAME,labels.\"io.cri-containerd.kind\"==container")
  done
  containers=$(ctr -n k8s.io containers list -q "${filters[@]}")
  for container in $containers; do ctr -n k8s.io tasks kill "$container" 2>/dev/null || true; done
  # The API server serves on for 10 s, and would then wait a minute for its watches.
  sleep 15
  # shellcheck disable=SC2086
  containers=$(running $containers)
  for container in $containers; do ctr -n k8s.io tasks kill --signal KILL "$container" || true; done
}

# The copy goes last, so that the next run finishes what this one could not.
install_renewed() {
  local file
  for file in $(cd "$RENEWED" && leaves); do mv "$RENEWED/$file" "$file"; done
  sync -f .
  restart_static_pods
  rm -r "$RENEWED"
  restarted=yes
  echo "renewed the certificates"
}

# A kubelet that was off while its certificate ran out does not start, and then neither does the control plane.
revive_kubelet() {
  local current=/var/lib/kubelet/pki/kubelet-client-current.pem
  if [[ ! -e $current ]] || openssl x509 -noout -checkend 0 -in "$current" >/dev/null; then return; fi
  issue kubelet ca "/O=system:nodes/CN=system:node:$NAME" extendedKeyUsage=clientAuth
  cp /run/davit/kubelet.pem "${current/current/davit}"
  sync -f "$current"
  ln -sf "${current/current/davit}" "$current"
  systemctl restart kubelet
}

restarted=
cd /etc/kubernetes
mkdir -p /run/davit
if [[ -d $RENEWED ]]; then install_renewed; fi
if is_due; then
  renew_aside
  install_renewed
fi
revive_kubelet
# An API server that has just been restarted does not answer yet, so that is left to the next run.
if [[ -e /etc/davit/approve-renewals && -z $restarted ]]; then
  issue approver ca /O=system:masters/CN=davit-renewal extendedKeyUsage=clientAuth
  /etc/davit/approve-renewals "https://127.0.0.1:$PORT" /etc/kubernetes/pki/ca.crt /run/davit/approver.pem
fi
