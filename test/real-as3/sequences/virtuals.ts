// Sequences in which tenants meet at a virtual address.
import { app, EMPTY, post, virtual } from './steps.ts';

const IP = '192.0.2.1';
const on = (address, rest = {}) => app({ vs: virtual(address, rest) });
const start = post({ T: on(IP) }, '200 T: success');
const TAKEN = { says: `the IP address ${IP} already exists` };

export const VIRTUALS = {
  "another partition's virtual address fails the tenant, whatever the port, until it is free": [
    start,
    post({ U: on(IP, { virtualPort: 81 }) }, '422 U: failed', { ...TAKEN, stored: ['T'] }),
    post({ T: on('192.0.2.2') }, '200 T: success'),
    post({ U: on(IP) }, '200 U: success'),
  ],
  'a deletion, then a creation with its address, in one request': [
    start,
    post({ T: EMPTY, U: on(IP) }, '200 T: success, U: success', { stored: ['U'] }),
  ],
  'a creation, then the deletion that frees its address, in one request': [
    start,
    post({ U: on(IP), T: EMPTY }, '207 U: failed, T: success', { ...TAKEN, stored: [] }),
    post({ U: on(IP) }, '200 U: success'),
  ],
  'two tenants cannot swap their addresses': [
    post({ T: on(IP), U: on('192.0.2.2') }, '200 T: success, U: success'),
    post({ T: on('192.0.2.2'), U: on(IP) }, '422 T: failed, U: failed'),
  ],
  'one partition uses an address twice': [
    post({ T: app({ one: virtual(IP), two: virtual(IP, { virtualPort: 81 }) }) }, '200 T: success'),
  ],
  'an address in another route domain is another address': [
    start,
    post({ U: on(`${IP}%5`), V: { ...on(IP), defaultRouteDomain: 6 } }, '200 U: success, V: success'),
  ],
  'an address under shareAddresses serves all who ask for it, and in later requests anyone': [
    post(
      {
        T: on(IP, { shareAddresses: true }),
        U: on(IP, { shareAddresses: true, virtualPort: 81 }),
        V: on(IP, { virtualPort: 82 }),
      },
      '207 T: success, U: success, V: failed',
      TAKEN,
    ),
    post({ V: on(IP, { virtualPort: 82 }) }, '200 V: success'),
  ],
  'a Service_Address holds its address': [
    post({ T: app({ address: { class: 'Service_Address', virtualAddress: IP } }) }, '200 T: success'),
    post({ U: on(IP) }, '422 U: failed', TAKEN),
  ],
};
