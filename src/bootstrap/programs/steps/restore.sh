# shellcheck shell=bash
# A snapshot is too large for user data, and Davit needs no SSH, so it comes in through the endpoint itself. The API
# server starts only once etcd has it: a worker that saw an empty cluster would stop all its pods.

receive_snapshot() {
  # Signed by etcd's CA and under another name, so that no kubelet takes it for the API server.
  must "cannot issue a certificate" issue restore etcd/ca /CN=davit-restore subjectAltName=DNS:davit-restore
  say "waiting for the snapshot"
  must "cannot receive the snapshot" receive /run/davit/restore.pem /etc/kubernetes/pki/etcd/ca.crt "$STATE/snapshot.db"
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

# A snapshot may hold join tokens that have been spent since. Their Roles own them, and those made from now on name this machine.
forget_tokens() {
  local roles=apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles
  must "cannot issue a certificate" issue api ca /O=system:masters/CN=davit-restore extendedKeyUsage=clientAuth
  must "cannot delete the snapshot's join tokens" curl -sSf --noproxy '*' -m 60 --retry 10 --retry-connrefused \
    --cacert /etc/kubernetes/pki/ca.crt --cert /run/davit/api.pem -X DELETE -o /dev/null \
    "https://127.0.0.1:$PORT/$roles?labelSelector=davit.dev/join-token,davit.dev/founder!=$TOKEN_ID"
}

# Until those tokens are gone, only this machine may reach the API.
# admit_others yes|no
admit_others() {
  local tables rule=(INPUT -w '!' -i lo -p tcp --dport "$PORT" -j REJECT --reject-with tcp-reset)
  for tables in iptables ip6tables; do
    while "$tables" -D "${rule[@]}" 2>/dev/null; do :; done
    # A machine without IPv6 has no such table.
    if [[ $1 == no ]]; then "$tables" -I "${rule[@]}" || [[ $tables == ip6tables ]]; fi
  done
}

restore_cluster() {
  once check_machine
  need_parcel
  once receive_snapshot
  once restore_etcd
  rm -f "$STATE/snapshot.db"
  admit_others no
  # kubeadm would replace the snapshot's CoreDNS with its own. kube-proxy's is written again, for a new endpoint.
  SKIP_PHASES=$SKIP_PHASES,addon/coredns init_cluster
  forget_tokens
  admit_others yes
}
