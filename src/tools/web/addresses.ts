import ipaddr from 'ipaddr.js';

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');

/** Whether an IP address is one of the public internet's. An IPv6 address that stands for an IPv4 one counts as that. */
export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.process(text);
  if (address.kind() === 'ipv4') return address.range() === 'unicast';
  if (address.match(NAT64)) return isPublicAddress(address.toByteArray().slice(-4).join('.'));
  return address.match(GLOBAL_IPV6) && address.range() === 'unicast';
}

/** Whether `web_allow_private` covers a URL. An entry is a host, or a host with a port. */
export function allowsPrivate(allowed: boolean | string[], url: URL): boolean {
  if (typeof allowed === 'boolean') return allowed;
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  const names = [url.hostname, bareHost(url), `${url.hostname}:${port}`];
  return allowed.some((entry) => names.includes(entry.toLowerCase()));
}

/** The host without the brackets of an IPv6 address. */
export function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}
