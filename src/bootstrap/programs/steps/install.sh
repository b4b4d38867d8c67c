# shellcheck shell=bash
# Gives a stock Ubuntu or Debian what it lacks.

has() { command -v "$1" >/dev/null; }

has_kubernetes() {
  has kubeadm && has kubelet &&
    [[ $(kubeadm version -o short) =~ ^"$VERSION"($|[-+]) && $(kubelet --version) =~ " $VERSION"($|[-+]) ]]
}

# insist REASON COMMAND...: at first boot the router may not be ready, and apt may be busy.
insist() {
  local pause
  for pause in 2 5 10 20 30; do
    if run with_proxy "${@:2}"; then return; fi
    explain
    if grep -q '^E: Version .* was not found' "$OUTPUT"; then fail "$1"; fi
    sleep "$pause"
  done
  must "$1" with_proxy "${@:2}"
}

apt_install() {
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  # One source that is down must not stop the others, and a power cut may have left dpkg half-way.
  apt-get update -q || true
  dpkg --force-confold --configure -a || true
  apt-get install -qy --no-install-recommends --allow-downgrades --allow-change-held-packages \
    -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@"
}

install_kubernetes() {
  local key=/etc/apt/keyrings/davit-kubernetes.asc found="no kubeadm" reason
  if has kubeadm; then found="kubeadm $(kubeadm version -o short)"; fi
  reason="the image has $found, and Kubernetes $VERSION cannot be installed"
  has apt-get || fail "$reason without apt"
  say "the image has $found: installing Kubernetes $VERSION"
  if [[ ! -s $key ]]; then
    insist "$reason: no signing key from its repository" \
      curl -fsSL --connect-timeout 10 -m 60 -o /run/davit/key "$REPOSITORY_KEY"
    install -D -m 644 /run/davit/key "$key"
  fi
  echo "deb [signed-by=$key] $REPOSITORY/ /" >/etc/apt/sources.list.d/davit-kubernetes.list
  insist "$reason from its repository" apt_install {kubeadm,kubelet,kubectl}"=${VERSION#v}-*"
  run apt-mark hold kubeadm kubelet kubectl
  hash -r
  has_kubernetes || fail "$reason: $(command -v kubeadm) or $(command -v kubelet) hides the package's"
}

install_packages() {
  local tool missing=() wanted=(containerd curl iptables)
  if [[ $ROLE == controlPlane ]]; then wanted+=(openssl); fi
  if [[ $HOLDER == keepalived ]]; then wanted+=(keepalived); fi
  # kubeadm demands it until 1.31, but the last packages of that minor do not bring it.
  if [[ $VERSION =~ ^v1\.(29|30|31)\. ]]; then wanted+=(conntrack); fi
  for tool in "${wanted[@]}"; do has "$tool" || missing+=("$tool"); done
  has containerd || mark stock_containerd
  if ((${#missing[@]})); then
    has apt-get || fail "the image lacks ${missing[*]}, and has no apt"
    say "installing ${missing[*]}"
    insist "cannot install ${missing[*]}" apt_install ca-certificates "${missing[@]}"
    # Its package starts it, before this machine has anything to serve.
    if [[ $HOLDER == keepalived ]]; then run systemctl disable --now keepalived; fi
  fi
  has_kubernetes || install_kubernetes
  must "the image has no kubelet service" systemctl enable --no-reload kubelet containerd
}
