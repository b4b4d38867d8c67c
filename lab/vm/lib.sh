# Shared by the scripts in this directory.
set -euo pipefail
umask 022

HERE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
STATE=${LAB_HOME:-/var/tmp/openstack-lab}/vm
KUBERNETES=1.34.3

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 1; }

[ "$(id -u)" = 0 ] || die "must run as root"
