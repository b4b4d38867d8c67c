# shellcheck shell=bash
# Joins a cluster, however long that takes.

# kubeadm needs the cluster to have signed its public notice with this machine's token, and checks the CA itself.
wait_for_cluster() {
  local notice now said=
  while :; do
    if notice=$(curl -ksSf --connect-timeout 1 -m 10 "$API/api/v1/namespaces/kube-public/configmaps/cluster-info" 2>&1); then
      [[ $notice != *"jws-kubeconfig-$TOKEN_ID"* ]] || return 0
      now="waiting for the cluster to know the join token $TOKEN_ID"
    else
      now="waiting for the API at $API"
    fi
    [[ $now == "$said" ]] || say "$now"
    said=$now
    sleep 0.7
  done
}

fetch_parcel() {
  local reason
  [[ ! -s $STATE/parcel ]] || return 0
  /etc/davit/parcel fetch "$API" "$TOKEN_ID" "$STATE/parcel" | while IFS= read -r reason; do say "$reason"; done
}

# delete_own PATH: deletes an object with this machine's token. A refusal means that the token opens it no longer.
delete_own() {
  until [[ $(curl -s --noproxy '*' -m 10 --cacert /etc/davit/cluster-ca.crt -H @/etc/davit/authorization -X DELETE \
    -o /dev/null -w '%{http_code}' "$API/$1") =~ ^(2..|40[134])$ ]]; do sleep 1; done
}

# The token stays in the user data for good, so the machine does not leave its end to Davit, which may be gone.
# The Role owns the token, and without it Davit never puts the token back.
spend_token() { delete_own "apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles/davit-join-$TOKEN_ID"; }

# kubeadm reset also deletes the keys and the user's own files in these folders.
keep_originals() {
  mkdir -p /etc/kubernetes /var/lib/kubelet
  tar -C / -cf "$STATE/originals.tar" etc/kubernetes var/lib/kubelet
}

# On a control-plane machine this runs only under take-turn, which has seen to it that etcd does not count on it.
try_join() {
  if [[ -e $STATE/tried ]]; then
    rm -f /etc/kubernetes/*.conf
    kubeadm reset phase cleanup-node --cri-socket unix:///var/run/containerd/containerd.sock
    rm -rf /var/lib/etcd/member
    tar -C / -xf "$STATE/originals.tar"
  fi
  mark tried
  if [[ $ROLE == controlPlane ]] && (($(grep -c BEGIN /etc/kubernetes/pki/ca.crt) > 1)); then join_in_rotation; fi
  exec kubeadm join --config "$CONFIG"
}

# The API servers may still show the old authority's certificates, and kubeadm's admin.conf would trust only the new.
join_in_rotation() {
  local phase
  for phase in certs kubeconfig; do kubeadm join phase control-plane-prepare "$phase" --config "$CONFIG"; done
  embed_authorities /etc/kubernetes
  exec kubeadm join --config "$CONFIG" --skip-phases control-plane-prepare/kubeconfig
}

# A process of its own, whose failure is not final.
attempt() {
  trap - ERR
  if [[ $ROLE != controlPlane ]]; then try_join; fi
  issue api ca /O=system:masters/CN=davit-join extendedKeyUsage=clientAuth
  issue etcd etcd/ca /CN=davit-join extendedKeyUsage=clientAuth
  exec /etc/davit/take-turn "$API" "$NAME" "$ADDRESS" "$0" in_turn
}

in_turn() {
  trap - ERR
  say "it is this machine's turn to join"
  try_join
}

join_cluster() {
  local pause=1
  # Pulls the images while there is nothing else to do, and not while others wait for their turn.
  if [[ $ROLE == controlPlane ]]; then run kubeadm init phase preflight --config /etc/davit/images.yaml || true; fi
  need_parcel
  once keep_originals
  while :; do
    wait_for_cluster
    # Before any pod can run here and read the token.
    if [[ $PARCEL != none ]]; then delete_own "api/v1/namespaces/kube-system/secrets/davit-parcel-$TOKEN_ID"; fi
    say "joining the cluster"
    if run "$0" attempt; then return; fi
    explain
    fail_if_unfit
    sleep "$pause"
    pause=$((pause < 16 ? pause * 2 : 30))
  done
}
