# Builds the Debian 13 trees of the cloud's chroot, the nodes and the virtual machine.

# stage DIR FUNCTION [ARG...]: FUNCTION fills a scratch directory, which then becomes DIR.
stage() {
  local dir=$1 build=$2
  shift 2
  [[ ! -d $dir ]] || return 0
  say "building $dir"
  rm -rf --one-file-system "$dir.tmp"
  mkdir -p "$dir.tmp"
  "$build" "$dir.tmp" "$@"
  mv "$dir.tmp" "$dir"
}

# in_root ROOT CMD...: runs CMD in ROOT. Its mounts and processes end with it.
in_root() {
  unshare --mount --pid --uts --fork --kill-child --root="$1" --mount-proc \
    env PATH=/usr/sbin:/usr/bin HOME=/root LC_ALL=C.UTF-8 DEBIAN_FRONTEND=noninteractive "${@:2}"
}

# minimal_debian ROOT: fills ROOT with a system whose packages start no service. It is bootstrapped once, and copied.
minimal_debian() {
  # No lab's name has a dot.
  local kept=${LAB_HOME:-/var/tmp/openstack-lab}/debian.root
  {
    flock 8
    stage "$kept" bootstrap_debian
  } 8>"$kept.lock"
  cp -a "$kept/." "$1"
}

bootstrap_debian() {
  if ! hash debootstrap 2>/dev/null; then
    apt-get -o DPkg::Lock::Timeout=600 update
    apt-get -o DPkg::Lock::Timeout=600 install -y debootstrap debian-archive-keyring
  fi
  unshare --mount debootstrap --variant=minbase trixie "$1"
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$1/usr/sbin/policy-rc.d"
  # Each copy then fetches only the indexes that have changed.
  in_root "$1" apt-get update
}
