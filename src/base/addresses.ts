import ipaddr from "ipaddr.js";

export type Family = 4 | 6;

export function familyOf(addressOrRange: string): Family {
  return addressOrRange.includes(":") ? 6 : 4;
}

export function contains(range: string, address: string): boolean {
  return familyOf(range) === familyOf(address) && ipaddr.parse(address).match(ipaddr.parseCIDR(range));
}

export function overlap(a: string, b: string): boolean {
  const start = (range: string): string => range.split("/")[0] ?? "";
  return contains(a, start(b)) || contains(b, start(a));
}

/** A range as Neutron stores it: host bits cleared, IPv6 in its short form. */
export function canonicalRange(range: string): string {
  const family = familyOf(range) === 6 ? ipaddr.IPv6 : ipaddr.IPv4;
  return `${family.networkAddressFromCIDR(range).toString()}/${range.split("/")[1]}`;
}

/** How many addresses lie from `first` to `last`, both included. */
export function span(first: string, last: string): number {
  const value = (address: string): bigint =>
    ipaddr
      .parse(address)
      .toByteArray()
      .reduce((sum, byte) => sum * 256n + BigInt(byte), 0n);
  return Number(value(last) - value(first) + 1n);
}

/** The IPv4 address that lies `steps` further on. */
export function shifted(address: string, steps: number): string {
  const bytes = Buffer.from(ipaddr.parse(address).toByteArray());
  bytes.writeUInt32BE(bytes.readUInt32BE() + steps);
  return bytes.join(".");
}

/** `host:port`, with brackets round an IPv6 address. */
export function hostPort(host: string, port: number): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** A range of one address is that address. */
export function singleAddress(range: string): string {
  return range.replace(range.includes(":") ? /\/128$/ : /\/32$/, "");
}
