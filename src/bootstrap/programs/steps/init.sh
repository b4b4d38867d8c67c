# shellcheck shell=bash
# Starts a cluster.

# receive IDENTITY AUTHORITY FILE...: listens in the API server's place, and holds a VIP, until it has been sent the files.
# One that is started while another runs waits for its turn, and finds them there.
receive() {
  local hold=()
  if [[ $HOLDER != none ]]; then hold=(--hold "$(own_interface)" "$ENDPOINT_HOST"); fi
  flock /run/davit/receiving /etc/davit/receive "${hold[@]}" "$PORT" "$@"
}

# Davit sends the release once it has noted that the parcel must never be sent again. Only then may pods run here,
# which could read this machine's certificate in its user data and pose as it.
receive_parcel() { receive /etc/davit/delivery.pem /etc/davit/delivery-ca.crt "$STATE"/{parcel,release}; }

await_parcel() {
  [[ -e $STATE/release ]] || say "waiting for its parcel, which the next full apply or restore brings"
  must "cannot receive its parcel" receive_parcel
}

check_machine() {
  say "checking the machine and pulling images"
  # The receiver may be on the API's port.
  until run kubeadm init phase preflight --config "$CONFIG" --ignore-preflight-errors "Port-$PORT"; do
    explain
    # Warnings speak of the container runtime too, and say nothing of why kubeadm stopped.
    grep -qE '\[ERROR (ImagePull|CRI)\]|^error.*(container|CRI) runtime' "$OUTPUT" ||
      fail "kubeadm refuses this machine or its configuration"
    fail_if_unfit
    sleep 5
  done
}

# kubeadm init calls the endpoint, which may not exist yet. Until it has ended, this machine answers in its place.
# answer_endpoint yes|no
answer_endpoint() {
  local tables=iptables rule=(OUTPUT -w -t nat -d "$ENDPOINT_HOST" -p tcp --dport "$PORT" -j REDIRECT)
  if [[ $ENDPOINT_HOST == *:* ]]; then
    tables=ip6tables
  elif [[ $ENDPOINT_HOST == *[^0-9.]* ]]; then
    sed -i '/ # davit$/d' /etc/hosts
    if [[ $1 == yes ]]; then echo "127.0.0.1 $ENDPOINT_HOST # davit" >>/etc/hosts; fi
    return
  fi
  while "$tables" -D "${rule[@]}" 2>/dev/null; do :; done
  if [[ $1 == yes ]]; then "$tables" -I "${rule[@]}"; fi
}

# Nothing is reset between tries: others may be using the cluster already, and every phase can run twice.
init_cluster() {
  local try
  once check_machine
  need_parcel
  start_keepalived
  answer_endpoint yes
  for try in 1 2 3; do
    say "running kubeadm init"
    if run kubeadm init --config "$CONFIG" --skip-phases "$SKIP_PHASES" --skip-token-print; then break; fi
    explain
    ((try < 3)) || fail "kubeadm init did not succeed"
  done
  answer_endpoint no
  if [[ $HOLDER == kube-vip ]]; then
    sed 's/super-admin\.conf/admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml >/etc/kubernetes/kube-vip.yaml
    mv /etc/kubernetes/kube-vip.yaml /etc/kubernetes/manifests/
  fi
}
