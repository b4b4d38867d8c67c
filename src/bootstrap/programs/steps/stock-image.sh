# shellcheck shell=bash
# For a machine that Cluster API makes, and on which it installs nothing. An image that has kubeadm keeps its own.

ready_image() {
  install -d -m 700 "$STATE" /run/davit
  systemctl daemon-reload
  if ! has kubeadm; then
    prepare_kernel
    install_packages
    configure_containerd
  elif [[ -n $REGISTRY$RESTART_CONTAINERD ]]; then
    configure_containerd
  fi
}
