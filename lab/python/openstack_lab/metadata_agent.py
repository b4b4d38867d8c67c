"""Runs OVN's metadata agent, adapted to the userspace datapath.

The agent's own remedy fills in checksums, but leaves segments too large for any user data to arrive.
"""

import sys

from neutron.agent.ovn.metadata.agent import MetadataAgent
from neutron.cmd.agents import ovn_metadata

from openstack_lab import guest


def turn_off_offload(agent, namespace):
    _, link = agent._get_veth_name(agent._get_datapath_name(namespace))
    guest.without_offload(namespace, link)


MetadataAgent._ensure_datapath_checksum = turn_off_offload
sys.argv[0] = "neutron-ovn-metadata-agent"
sys.exit(ovn_metadata.main())
