// Addresses out of raw Kubernetes objects.
import { isIP } from 'node:net';
import type { V1NodeStatus } from '@kubernetes/client-node';
import { shortestForm } from '../core/records.ts';

/** An IP address as the appliance writes it, or undefined. Anything else in a post would fail the whole tenant. */
export function addressOf(text: unknown): string | undefined {
  if (typeof text !== 'string' || text.includes('%')) return undefined;
  return isIP(text) === 0 ? undefined : shortestForm(text);
}

export function nodeAddresses(status: V1NodeStatus | undefined, type: 'InternalIP' | 'ExternalIP'): string[] {
  return (status?.addresses ?? []).flatMap((each) => (each.type === type && addressOf(each.address)) || []);
}
