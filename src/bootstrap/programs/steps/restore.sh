# shellcheck shell=bash
# A snapshot is too large for user data, and Davit needs no SSH, so it comes in through the endpoint itself. The API
# server starts only once etcd has it: a worker that saw an empty cluster would stop all its pods.

receive_snapshot() {
  local announce=()
  # Signed by etcd's CA and under another name, so that no kubelet takes it for the API server.
  must "cannot issue a certificate" issue restore etcd/ca /CN=davit-restore subjectAltName=DNS:davit-restore
  start_keepalived
  if [[ $HOLDER == kube-vip ]]; then
    announce=("$(own_interface)" "$ENDPOINT_HOST")
    ip address replace "$ENDPOINT_HOST/32" dev "${announce[0]}"
  fi
  say "waiting for the snapshot"
  must "cannot receive the snapshot" /etc/davit/receive-snapshot "$PORT" \
    /run/davit/restore.pem /etc/kubernetes/pki/etcd/ca.crt "$STATE/snapshot.db" "${announce[@]}"
  if [[ $HOLDER == kube-vip ]]; then ip address delete "$ENDPOINT_HOST/32" dev "${announce[0]}"; fi
}

in_etcd_image() {
  ctr -n k8s.io run --rm --mount "type=bind,src=$STATE,dst=/davit,options=rbind:ro" \
    --mount type=bind,src=/var/lib/etcd,dst=/data,options=rbind:rw "$(kubeadm_image etcd)" "davit-$RANDOM$RANDOM" "$@"
}

restore_etcd() {
  local tool=etcdutl peer=https://$ADDRESS:2380 flags=()
  say "restoring etcd"
  mkdir -p /var/lib/etcd
  chmod 700 /var/lib/etcd
  rm -rf /var/lib/etcd/{member,restored}
  if ! run in_etcd_image "$tool" snapshot restore --help; then
    tool=etcdctl
    must "etcd's image has no tool to restore a snapshot" in_etcd_image "$tool" snapshot restore --help
  fi
  # Clients have seen later revisions than the snapshot's. This makes them list everything again.
  if grep -q bump-revision "$OUTPUT"; then flags=(--bump-revision 1000000000 --mark-compacted); fi
  must "etcd cannot restore the snapshot" in_etcd_image "$tool" snapshot restore /davit/snapshot.db "${flags[@]}" \
    --data-dir /data/restored --name "$NAME" --initial-cluster "$NAME=$peer" --initial-advertise-peer-urls "$peer" \
    --initial-cluster-token "$NAME"
  mv /var/lib/etcd/restored/member /var/lib/etcd/
  rm -r /var/lib/etcd/restored
  sync -f /var/lib/etcd
}

restore_cluster() {
  once check_machine
  once receive_snapshot
  once restore_etcd
  rm -f "$STATE/snapshot.db"
  init_cluster
}
