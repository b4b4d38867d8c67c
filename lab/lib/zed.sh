# Zed: the machine's own packages, with Neutron's Linux bridge, L3 and DHCP agents for `lab up --nodes`.

LAB_ENTER=
RELEASE_GROUPS=()
RELEASE_PACKAGES=(
  python3-{keystone,placement,heatclient,pymysql,memcache} {glance,nova,neutron,octavia,cinder,heat}-common
  uwsgi-core uwsgi-plugin-python3 haproxy ipset dnsmasq-base dnsmasq-utils
)

install_release() { :; }
is_installed() { [[ -x /usr/bin/keystone-manage ]]; }

# The agents keep nothing of their own, and start after the cloud.
start_switches() { :; }
save_switches() { :; }

start_dataplane() {
  ((LAB_NODES)) || return 0
  start dataplane:l2-agent
  wait_for "the Linux bridge agent" has_rows 1 neutron.agents
  start 'dataplane:*'
  wait_for "Neutron's agents" has_rows 3 neutron.agents
}

stop_dataplane() {
  ((LAB_NODES)) || return 0
  stop 'dataplane:*'
  halt_nodes
  inside "$LAB_ROOT/lib/dataplane-wipe"
}
