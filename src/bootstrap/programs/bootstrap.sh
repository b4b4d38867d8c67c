#!/bin/bash
# Makes this machine a Kubernetes node. What its commands print is kept in /var/log/davit.log.
# Given a step's name, it runs that step alone.
set -Eeuo pipefail
source /etc/davit/settings
# shellcheck disable=SC2034 # The steps read these.
STATE=/var/lib/davit LOG=/var/log/davit.log OUTPUT=/run/davit/output CONFIG=/etc/davit/kubeadm.yaml
PATH=$PATH:/opt/bin

for steps in /etc/davit/steps/*.sh; do
  # shellcheck source=/dev/null
  source "$steps"
done

main() {
  install -d -m 700 "$STATE" /run/davit
  touch "$LOG"
  chmod 600 "$LOG"
  say starting
  once mount_volumes
  once prepare_kernel
  if [[ $PARCEL == first ]]; then
    need_parcel
  elif [[ $TASK != join ]]; then
    receive_parcel >>"$LOG" 2>&1 &
  fi
  once fill_templates
  once before_kubeadm
  once install_packages
  once configure_containerd
  once start_watch
  if [[ $ROLE == controlPlane ]]; then once guard_metadata; fi
  once "$TASK"_cluster
  if [[ $ROLE == controlPlane ]]; then once serve_endpoint; fi
  if [[ $TASK == join ]]; then once spend_token; fi
  once after_kubeadm
  mark "done"
  say "done"
}

trap '((BASH_SUBSHELL)) || fail "${FUNCNAME[0]:-bootstrap} stopped at line $LINENO of $0: see journalctl -u davit-bootstrap"' ERR
"${1:-main}"
