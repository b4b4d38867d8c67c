# shellcheck shell=bash
# Gives a stock Ubuntu or Debian what it lacks.

KEYRING=/etc/apt/keyrings/davit-kubernetes.asc SOURCE=/etc/apt/sources.list.d/davit-kubernetes.list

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
    sleep "$pause"
  done
  must "$1" with_proxy "${@:2}"
}

apt_install() {
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  # One source that is down must not stop the others, and a power cut may have left dpkg half-way.
  apt-get update -q || true
  dpkg --force-confold --configure -a || true
  # Cluster API's images hold every package, those that a newer kubeadm needs newer among them.
  apt-get install -qy --no-install-recommends --allow-downgrades --allow-change-held-packages --ignore-hold \
    -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@"
}

# apt stops at two sources for one repository that name different keys, and Cluster API's images come with one.
disable_rival_sources() {
  local file
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    [[ -f $file && $file != "$SOURCE" ]] || continue
    REPOSITORY=$REPOSITORY awk -v stanzas="$([[ $file == *.sources ]] && echo 1)" '
      function place(url) { sub(/^[a-z+]+:\/*([^\/@]*@)?/, "", url); gsub(/%3[aA]/, ":", url); sub(/\/+$/, "", url); return url }
      BEGIN { if (stanzas) { RS = ""; ORS = "\n\n" } }
      {
        for (i = 1; i <= NF; i++) if ($i ~ /:\// && place($i) == place(ENVIRON["REPOSITORY"])) rival = found = 1
        if (rival) { gsub(/\n/, "\n# "); $0 = "# " $0 }
        rival = 0
        print
      }
      END { exit !found }' "$file" >/run/davit/source || continue
    install -m "$(stat -Lc %a "$file")" /run/davit/source "$file.davit"
    sync "$file.davit"
    mv "$file.davit" "$file"
  done
}

# Kubernetes' repository alone: a distribution may have packages of the same names, and other sources their own troubles.
only_source() { "$@" -o Dir::Etc::SourceList="$SOURCE" -o Dir::Etc::SourceParts=- -o APT::Get::List-Cleanup=0; }
offered() { only_source apt-cache madison kubeadm; }
update_index() { only_source apt-get update -q -o APT::Update::Error-Mode=any && [[ -n $(offered) ]]; }

# Tries each copy of the key until one is good for the index. There are none to try if the user gave the key.
fetch_index() {
  local url said
  ((${#REPOSITORY_KEYS[@]})) || { update_index; return; }
  for url in "${REPOSITORY_KEYS[@]}"; do
    # 22 is an HTTP error, as for a minor that does not exist yet.
    curl -fsSL --connect-timeout 10 -m 60 -o /run/davit/key "$url" || { (($? == 22)) && continue; return 1; }
    install -D -m 644 /run/davit/key "$KEYRING"
    if said=$(update_index 2>&1); then return; fi
    echo "$said"
    rm "$KEYRING"
    [[ $said =~ GPG|OpenPGP|not\ signed ]] || return 1
  done
  return 1
}

install_kubernetes() {
  local found="no kubeadm" reason
  if has kubeadm; then found="kubeadm $(kubeadm version -o short)"; fi
  reason="the image has $found, and Kubernetes $VERSION cannot be installed"
  has apt-get || fail "$reason without apt"
  say "the image has $found: installing Kubernetes $VERSION"
  disable_rival_sources
  echo "deb [signed-by=$KEYRING] $REPOSITORY/ /" >"$SOURCE"
  insist "$reason: no signed index from its repository" fetch_index
  [[ $(offered) == *" ${VERSION#v}-"* ]] || fail "$reason: its repository does not have that version"
  # dpkg may take that version for installed, if a change in place was undone while the repository was out of reach.
  insist "$reason from its repository" apt_install --reinstall {kubeadm,kubelet,kubectl}"=${VERSION#v}-*"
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
