# shellcheck shell=bash
# What a change in place adds to the steps of a first boot, which are loaded before it.

# shellcheck disable=SC2034 # The other steps read these.
STATE=/var/lib/davit LOG=/var/log/davit.log OUTPUT=/run/davit/change-output KUBEADM=/run/davit/change.yaml
PATH=$PATH:/opt/bin

# The console tells how the first boot went, and must go on doing so.
say() { printf '%s\n' "$*" | tee -a "$LOG"; }

# Davit hides the secrets in it, so a whole error can be quoted.
explain() { { sed -n '/^error/,$p' "$OUTPUT" | grep . || cat "$OUTPUT"; } | sed '/^To see the stack trace/d' | tail -n 6; }

upgrade_packages() {
  has_kubernetes || install_kubernetes
  [[ $ROLE == controlPlane ]] || return 0
  # Of preflight only the pulls are wanted. The rest fails on a machine that is a node already.
  awk -v RS='---\n' '/kind: "ClusterConfiguration"/' "$KUBEADM" >/run/davit/change-images.yaml
  must "kubeadm $VERSION refuses the settings" \
    kubeadm init phase preflight --config /run/davit/change-images.yaml --ignore-preflight-errors all
  rm /run/davit/change-images.yaml
  if grep 'WARNING ImagePull' "$OUTPUT"; then fail "cannot pull the images of $VERSION"; fi
}

# The programs are back already. This puts dpkg's record right.
downgrade_packages() {
  with_proxy apt_install {kubeadm,kubelet,kubectl}"=${VERSION#v}-*" || true
  apt-mark hold kubeadm kubelet kubectl
}

# kubeadm takes a worker's ca.crt, which has no key, for a control plane that lacks its certificates.
write_kubelet() {
  # shellcheck disable=SC2016
  must "kubeadm refuses the kubelet's settings" unshare --mount sh -ec \
    'mount -t tmpfs none /etc/kubernetes; kubeadm init phase kubelet-start --config "$0"' "$KUBEADM"
}

write_pod() { must "kubeadm refuses the settings of kube-$1" kubeadm init phase control-plane "$1" --config "$KUBEADM"; }

# A member that joined keeps the flags that say so. With those of a first member, it would start a cluster of its own
# if it ever lost its data.
write_etcd() {
  local manifest=/etc/kubernetes/manifests/etcd.yaml flags='^ *- --initial-cluster(-state)?='
  grep -E "$flags" "$manifest" >/run/davit/membership
  must "kubeadm refuses the settings of etcd" kubeadm init phase etcd local --config "$KUBEADM"
  sed -i -E -e '/^ *- --initial-cluster=/r /run/davit/membership' -e "/$flags/d" "$manifest"
}

names_in() { openssl x509 -noout -ext subjectAltName -in "$1" | grep -oE '(DNS|IP Address):[^,]+' | sort; }

# kubeadm keeps a certificate that has names too many, so it makes a new one, which stays only if the names differ.
write_serving_certificate() {
  local own=/etc/kubernetes/pki/apiserver old=/etc/kubernetes/apiserver
  mv "$own".{crt,key} /etc/kubernetes
  must "kubeadm cannot make the API server's certificate" kubeadm init phase certs apiserver --config "$KUBEADM"
  if [[ $(names_in "$own.crt") == "$(names_in "$old.crt")" ]]; then mv "$old".{crt,key} /etc/kubernetes/pki; fi
  rm -f "$old".{crt,key}
}

# rewrite COMPONENT: as kubeadm would write it on a new machine.
rewrite() {
  case $1 in
  kubelet) write_kubelet ;;
  etcd) write_etcd ;;
  kube-apiserver)
    write_serving_certificate
    write_pod apiserver
    ;;
  *) write_pod "${1#kube-}" ;;
  esac
}

# forget_mirrors KEPT...: removes the other files that Davit wrote, which it tells from an image's by their lines.
forget_mirrors() {
  local file
  for file in /etc/containerd/certs.d/*/hosts.toml; do
    [[ -f $file && " $* " != *" $file "* ]] || continue
    grep -qvE '^(\[host\.".*"\]|capabilities = \["pull", "resolve"\]|override_path = true|)$' "$file" || rm "$file"
  done
}

# complain COMPONENT SINCE: its last error after that time, in seconds since 1970.
# shellcheck disable=SC2153 # NAME is a setting.
complain() {
  local logs
  if [[ $1 == containerd || $1 == kubelet ]]; then
    journalctl -b -o cat -n 500 --since "@$2" "_SYSTEMD_UNIT=$1.service" | last_error
  elif logs=$(find /var/log/pods/kube-system_"$1-$NAME"_*/"$1" -name '*.log' -newermt "@$2" -printf '%T@ %p\n' 2>/dev/null) &&
    [[ $logs ]]; then
    sort -n <<<"$logs" | cut -d ' ' -f 2- | xargs tail -qn 1000 | cut -d ' ' -f 4- | last_error
  else
    journalctl -b -o cat -n 500 --since "@$2" _SYSTEMD_UNIT=kubelet.service | grep -a "$1" | last_error
  fi
}
