#!/bin/sh
# Keeps pods from the metadata service, where the user data holds the user's files and commands, and a
# token that works until the join has ended. CNIs put their own rules first in the filter table's FORWARD chain, and accept
# there; the mangle table's comes before it, and after a Service's address has been translated.
set -e
drop() {
  "$1" -w -t mangle -C FORWARD -d "$2" -j DROP 2>/dev/null || "$1" -w -t mangle -I FORWARD -d "$2" -j DROP
}
drop iptables 169.254.169.254
[ ! -e /proc/net/if_inet6 ] || drop ip6tables fe80::a9fe:a9fe
