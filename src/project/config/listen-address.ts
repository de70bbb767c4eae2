/** The parts of `HOST:PORT`, where an IPv6 host is in brackets. Any other text has no host. */
export function splitAddress(address: string): { host: string | undefined; port: number } {
  const [, host, port] = /^\[?(.*?)]?:(\d+)$/.exec(address) ?? [];
  return { host, port: Number(port) };
}
