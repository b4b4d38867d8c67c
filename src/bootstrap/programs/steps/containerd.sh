# shellcheck shell=bash
# Makes containerd fit for the kubelet.

kubeadm_image() { kubeadm config images list --config /etc/davit/images.yaml 2>/dev/null | grep "/$1:"; }

# containerd 1 dumps nothing without a file, which Ubuntu's package lacks. No version dumps a disabled plugin, and
# Docker's package disables CRI.
ready_for_dump() {
  local file=/etc/containerd/config.toml
  local disabled="^( *disabled_plugins *=.*)[\"'](io.containerd.grpc.v1.)?cri[\"'] *,?"
  if [[ ! -s $file ]]; then
    mkdir -p /etc/containerd
    containerd config default >"$file"
  elif grep -qE "$disabled" "$file"; then
    sed -i -E "s/$disabled/\1/" "$file"
    RESTART_CONTAINERD=yes
  fi
}

# Edits the configuration in effect, which has every key, in whichever format this containerd uses.
configure_containerd() {
  local before after edits=() dump=dump
  ready_for_dump
  # In 2.0 a dump drops what a file in the older format says of CRI.
  if [[ $(containerd --version) =~ \ v?2\.0\. ]]; then dump=migrate; fi
  before=$(containerd config "$dump") || fail "containerd cannot read its configuration"
  if [[ $before != *'SystemdCgroup = true'* ]]; then
    edits+=(-e '/SystemdCgroup =/d' -e '/runtimes\.runc\.options\]/a SystemdCgroup = true')
  fi
  # Debian looks for network plugins where no CNI puts them.
  edits+=(-e '/^ *bin_dirs? =/s|/usr/lib/cni|/opt/cni/bin|')
  if [[ -n $REGISTRY || -e $STATE/stock_containerd ]]; then
    edits+=(-e "s|^( *sandbox(_image)? =).*|\1 '$(kubeadm_image pause)'|")
  fi
  # The default of 2.2 is a list, which its pulls take for the name of one folder.
  if [[ -d /etc/containerd/certs.d ]]; then
    edits+=(-e "s|^( *config_path =) .(/etc/containerd/certs.d:/etc/docker/certs.d)?.$|\1 '/etc/containerd/certs.d'|")
  fi
  after=$(sed -E "${edits[@]}" <<<"$before")
  if [[ $after != "$before" ]]; then
    # The dump has taken in what the imports say, and they would undo the edits.
    sed '/^imports = /d' <<<"$after" >/etc/containerd/config.toml
    RESTART_CONTAINERD=yes
  fi
  must "containerd does not start" start_containerd
}

# systemctl says only that it failed.
start_containerd() { systemctl "${RESTART_CONTAINERD:+re}start" containerd || { journal containerd | last_error; false; }; }
