# Epoxy (2025.1): Debian 13's packages in a chroot, with OVN on Open vSwitch's userspace datapath.

# No lab's name has a dot.
LAB_CHROOT=$LAB_HOME/epoxy.root
# Python compiles a module at its first use, which takes far less time than compiling all of them at install.
LAB_ENTER="unshare --root=$LAB_CHROOT --wd=$LAB_STATE/etc env -u PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX=/var/cache/python"
RELEASE_GROUPS=('ovn:*' 'provider:*')
RELEASE_PACKAGES=()

CHROOT_PACKAGES=(
  python3-{keystone,placement,ovn-octavia-provider,pymysql,memcache} {glance,nova,neutron,octavia,cinder}-common
  uwsgi-core uwsgi-plugin-python3 ovn-central ovn-host haproxy iproute2 iptables ethtool
)

is_installed() { [[ -d $LAB_CHROOT ]]; }

install_release() {
  mkdir -p "$LAB_HOME"
  exec 9>"$LAB_CHROOT.lock"
  flock 9
  stage "$LAB_CHROOT" build_chroot
}

build_chroot() {
  minimal_debian "$1"
  printf '%s\n' force-unsafe-io path-exclude=/usr/share/{doc,locale}/'*' >"$1/etc/dpkg/dpkg.cfg.d/lab"
  in_root "$1" sh -ec '
    dpkg-divert --no-rename /usr/bin/py3compile
    ln -s true /usr/bin/py3compile
    apt-get update
    apt-get install -y --no-install-recommends "$@"
    apt-get clean' - "${CHROOT_PACKAGES[@]}"
}

vsctl() { setup_step $LAB_ENTER ovs-vsctl --retry --timeout 60 "$@"; }

# One chassis serves every compute host and is the gateway. Only the northbound database has seeded rows.
start_switches() {
  local name
  inside mkdir -p /run/{ovn,openvswitch,octavia}
  if is_seeded; then
    inside cp "$LAB_STATE/seed/northbound.db" /run/ovn/nb.db
  else
    setup_step $LAB_ENTER ovsdb-tool create /run/ovn/nb.db /usr/share/ovn/ovn-nb.ovsschema
  fi
  setup_step $LAB_ENTER ovsdb-tool create /run/ovn/sb.db /usr/share/ovn/ovn-sb.ovsschema
  setup_step $LAB_ENTER ovsdb-tool create /run/openvswitch/conf.db /usr/share/openvswitch/vswitch.ovsschema
  start 'ovn:*'
  vsctl init -- set Open_vSwitch . external-ids:{system-id=controller,hostname=controller} \
    external-ids:ovn-{remote=unix:/run/ovn/ovnsb_db.sock,encap-type=geneve,encap-ip=192.0.2.253} \
    external-ids:ovn-{bridge-datapath-type=netdev,cms-options=enable-chassis-as-gw} \
    external-ids:ovn-bridge-mappings=public:br-public,provider:br-provider
  for name in public provider; do
    vsctl add-br br-$name -- set Bridge br-$name datapath_type=netdev -- add-port br-$name phy-$name
    # The userspace datapath neither fills in checksums nor cuts large segments.
    setup_step $LAB_ENTER ethtool --offload gw-$name tx off
  done
  wait_for "OVN's chassis" inside $LAB_ENTER ovn-sbctl get Chassis controller name
  start_provider
}

# Octavia's API needs its driver agent, which ignores floating IPs for good if it starts before Neutron answers.
start_provider() {
  start cloud:neutron-server
  wait_for Neutron answers 9696
  start 'provider:*'
  wait_for "Octavia's driver agent" inside test -S /run/octavia/status.sock
}

save_switches() {
  inside $LAB_ENTER ovsdb-client backup unix:/run/ovn/ovnnb_db.sock >"$LAB_STATE/seed/northbound.db"
}

start_dataplane() {
  if ! inside test -d /run/ovn; then
    start_switches
    start cloud:octavia-api
    wait_for Octavia answers 9876
  fi
  ((LAB_NODES)) || return 0
  inside mkdir -p /run/neutron
  start 'dataplane:*'
  wait_for "Nova's metadata service" answers 8775
  wait_for "the metadata agent" inside test -S /run/neutron/metadata_proxy
}

stop_dataplane() {
  # Neutron and Octavia hold copies of OVN's rows.
  stop 'dataplane:*' 'provider:*' cloud:{neutron-server,octavia-api} 'ovn:*'
  halt_nodes
  inside "$LAB_ROOT/lib/dataplane-wipe"
  inside rm -r /run/octavia
}
