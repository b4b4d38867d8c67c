# shellcheck shell=bash
# Readies files, disks and the kernel.

own_interface() { ip -o address show to "$ADDRESS" | awk '{ print $2; exit }'; }

fill_templates() {
  local id path
  id=$(</var/lib/cloud/data/instance-id)
  printf '{"providerID": "openstack:///%s"}\n' "$id" >/etc/davit/patches/kubeletconfiguration01+merge.json
  for path in "${TEMPLATES[@]}"; do
    sed -i --follow-symlinks "s/{{ instance_id }}/$id/g" "$path"
  done
  if [[ $HOLDER == keepalived ]]; then
    sed -i "s/{{ interface }}/$(own_interface)/" /etc/keepalived/keepalived.conf
  elif [[ $HOLDER == kube-vip ]]; then
    sed -i "s/{{ interface }}/$(own_interface)/" /etc/kubernetes/manifests/kube-vip.yaml
  fi
}

# Device names depend on the order of attachment. A disk's serial number is its volume's id, which virtio cuts short.
find_disk() {
  local disk
  for _ in {1..180}; do
    for disk in /dev/disk/by-id/*"${1:0:20}"*; do
      if [[ -b $disk && $disk != *-part[0-9]* ]]; then
        echo "$disk"
        return
      fi
    done
    sleep 1
  done
  return 1
}

# list_volume UUID PATH: in place of any other disk at that path, such as a flavor's ephemeral one at /mnt.
list_volume() {
  local place
  place=$(realpath "$2" | sed 's/\\/\\134/g; s/ /\\040/g; s/\t/\\011/g')
  touch /etc/fstab
  PLACE=$place awk '!/^#/ && $2 == ENVIRON["PLACE"] { $0 = "#" $0 } { print }' /etc/fstab >/etc/fstab.davit
  printf 'UUID=%s %s auto defaults 0 2\n' "$1" "$place" >>/etc/fstab.davit
  sync -f "$2" /etc/fstab.davit
  mv /etc/fstab.davit /etc/fstab
}

# mount_volume ID PATH. What the image has at the path, such as container images, is copied to a new file system.
mount_volume() {
  local disk uuid owner mode
  say "mounting $2"
  disk=$(find_disk "$1") || fail "the volume $1 for $2 is not attached"
  mkdir -p "$2"
  blkid -p "$disk" >/dev/null || must "cannot format the volume for $2" mkfs.ext4 -q -d "$2" "$disk"
  if [[ $(mountpoint -d "$2") != "$(mountpoint -x "$disk")" ]]; then
    # mkfs copies the owner and mode of everything but the folder itself.
    read -r owner mode < <(stat -Lc '%u:%g %a' "$2")
    must "cannot mount $2" mount "$disk" "$2"
    chown "$owner" "$2"
    chmod "$mode" "$2"
  fi
  # kubeadm wants etcd's folder empty.
  rmdir "$2/lost+found" 2>/dev/null || true
  uuid=$(blkid -p -o value -s UUID "$disk")
  grep -q "^UUID=$uuid " /etc/fstab || list_volume "$uuid" "$2"
}

mount_volumes() {
  ((${#VOLUME_IDS[@]})) || return 0
  local index
  run systemctl stop containerd || true
  for index in "${!VOLUME_IDS[@]}"; do
    mount_volume "${VOLUME_IDS[index]}" "${VOLUME_PATHS[index]}"
  done
  systemctl daemon-reload
  run systemctl start containerd || true
}

prepare_kernel() {
  if grep -qsE '^[^#]*\sswap\s' /etc/fstab; then
    sed -i -E 's/^[^#]*\sswap\s/#&/' /etc/fstab
    must "cannot turn swap off" swapoff -a
  fi
  run modprobe -a overlay br_netfilter || true
  must "cannot turn on forwarding in the kernel" sysctl -e -p /etc/sysctl.d/90-davit.conf
}
