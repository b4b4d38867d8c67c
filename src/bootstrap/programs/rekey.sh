# shellcheck shell=bash
# What a rotation does on a machine once the stage's files are there. It all runs on a copy, and may run twice.

PKI=/etc/kubernetes/pki

# The controller manager signs with one certificate, and takes the last of two flags. A new machine has this from a patch.
point_signer() {
  local manifest=/etc/kubernetes/manifests/kube-controller-manager.yaml flag=--cluster-signing-cert-file
  sed -i "\|$flag=$PKI/signer.crt|d" "$manifest"
  [[ ! -e $PKI/signer.crt ]] || sed -i "s|^\( *- $flag=$PKI\)/ca.crt$|&\n\1/signer.crt|" "$manifest"
}

renew() {
  # What a renewal that was cut off has left is the old authority's.
  rm -rf /etc/kubernetes/.renewed{,.part}
  must "kubeadm cannot issue new certificates" kubeadm certs renew "$1" --config /etc/davit/renewal.yaml
}

# Running pods trust only the old authority, so the certificate that they see stays for now.
renew_all_but_serving() {
  cp -p "$PKI"/apiserver.{crt,key} /etc/kubernetes
  renew all
  mv /etc/kubernetes/apiserver.{crt,key} "$PKI"
}

# The kubelet renews them itself from then on. Only one that has a signed serving certificate gets another.
adopt_kubelet_certificates() {
  local kind folder=/var/lib/kubelet/pki
  for kind in client server; do
    if [[ -L $folder/kubelet-$kind-current.pem ]]; then
      ln -sf "$folder/kubelet-$kind-davit.pem" "$folder/kubelet-$kind-current.pem"
    else
      rm "$folder/kubelet-$kind-davit.pem"
    fi
  done
}
