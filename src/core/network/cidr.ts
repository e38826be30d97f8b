// Networks in CIDR notation. Addresses must be well formed, as those in records are.
import { shortestForm } from '../records.ts';

export function bitsIn(address: string): number {
  return address.includes(':') ? 128 : 32;
}

/** The network of this prefix length in which an address lies, as the device writes it. */
export function networkOf(address: string, length: number): string {
  const masked = (parts: number[], width: number): number[] =>
    parts.map((part, at) => {
      const dropped = Math.min(width, Math.max(0, (at + 1) * width - length));
      return (part >> dropped) << dropped;
    });
  if (bitsIn(address) === 32) return `${masked(address.split('.').map(Number), 8).join('.')}/${length}`;
  const [head = [], tail = []] = shortestForm(address)
    .split('::')
    .map((half) => (half ? half.split(':').map((word) => parseInt(word, 16)) : []));
  const words = [...head, ...Array<number>(8 - head.length - tail.length).fill(0), ...tail];
  const text = masked(words, 16).map((word) => word.toString(16));
  return `${shortestForm(text.join(':'))}/${length}`;
}

export function lengthOf(network: string): number {
  return Number(network.slice(network.indexOf('/') + 1));
}

export function contains(network: string, address: string): boolean {
  return bitsIn(network) === bitsIn(address) && networkOf(address, lengthOf(network)) === network;
}

/** Those of the networks in which any of the addresses lies. */
export function inhabited(networks: ReadonlySet<string>, addresses: Iterable<string>): Set<string> {
  const lengths = new Set([...networks].map(lengthOf));
  const found = new Set<string>();
  for (const address of addresses) {
    for (const length of lengths) {
      const network = networkOf(address, length);
      if (networks.has(network)) found.add(network);
    }
  }
  return found;
}
