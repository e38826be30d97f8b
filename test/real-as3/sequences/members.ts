// Sequences that add, remove and edit pool members.
import { app, at, DRAINED, member, pool, post, tenant, web } from './steps.ts';

const holds = (...members) => ({ pools: { '/T/A/web': members } });
const start = post({ T: tenant('10.0.0.1') }, '200 T: success', holds('/T/10.0.0.1:80'));

const two = (one, other, more = {}) => ({ T: app({ one: pool(...one), two: pool(...other), ...more }) });
const hold = (one, other, more = {}) => ({ pools: { '/T/A/one': one, '/T/A/two': other, ...more } });
const startTwo = post(
  two([member(['10.0.0.1'])], [member(['10.0.1.1'])]),
  '200 T: success',
  hold(['/T/10.0.0.1:80'], ['/T/10.0.1.1:80']),
);
const hazard = two([member(['10.0.0.1'], DRAINED)], [member(['10.0.1.2'])]);

export const MEMBERS = {
  'a member is added, replaced and removed': [
    start,
    post({ T: tenant('10.0.0.1', '10.0.0.2') }, '200 T: success', holds('/T/10.0.0.1:80', '/T/10.0.0.2:80')),
    post({ T: tenant('10.0.0.2', '10.0.0.3') }, '200 T: success', holds('/T/10.0.0.2:80', '/T/10.0.0.3:80')),
    post({ T: tenant() }, '200 T: success', holds()),
    post({ T: web() }, '200 T: no change'),
  ],
  'the order and grouping of addresses are no change': [
    post({ T: tenant('10.0.0.1', '10.0.0.2') }, '200 T: success', holds('/T/10.0.0.1:80', '/T/10.0.0.2:80')),
    post({ T: web(member(['10.0.0.2']), member(['10.0.0.1'], { ratio: 1 })) }, '200 T: no change'),
  ],
  'a member is drained, forced offline and enabled': [
    start,
    post({ T: at('10.0.0.1', DRAINED) }, '200 T: success', holds('/T/10.0.0.1:80 disabled')),
    post({ T: at('10.0.0.1', DRAINED) }, '200 T: no change'),
    post({ T: at('10.0.0.1', { adminState: 'offline' }) }, '200 T: success', holds('/T/10.0.0.1:80 offline')),
    start,
  ],
  'a ratio, a priority and a port are changed': [
    start,
    post({ T: at('10.0.0.1', { ratio: 5 }) }, '200 T: success', holds('/T/10.0.0.1:80 ratio 5')),
    post({ T: at('10.0.0.1', { priorityGroup: 2 }) }, '200 T: success', holds('/T/10.0.0.1:80 priority 2')),
    post({ T: at('10.0.0.1', { servicePort: 81 }) }, '200 T: success', holds('/T/10.0.0.1:81')),
  ],
  'a member with enable: false is left out': [
    start,
    post({ T: at('10.0.0.1', { enable: false }) }, '200 T: success', holds()),
  ],
  'a member has a description': [
    post({ T: at('10.0.0.1', { description: 'one' }) }, '200 T: success', holds('/T/10.0.0.1:80')),
    post({ T: at('10.0.0.1', { description: 'one' }) }, '200 T: no change'),
    post({ T: at('10.0.0.1', { description: 'two' }) }, '200 T: success'),
  ],
  'of two entries for one member, the later wins': [
    post(
      { T: web(member(['10.0.0.1']), member(['10.0.0.1'], { ratio: 3 })) },
      '200 T: success',
      holds('/T/10.0.0.1:80 ratio 3'),
    ),
  ],
  'an IPv6 member is named in its shortest form': [
    post({ T: tenant('2001:0DB8:0:0::1') }, '200 T: success', holds('/T/2001:db8::1.80')),
    post({ T: tenant('2001:db8::1') }, '200 T: no change'),
  ],
  'a server names its node': [
    post(
      { T: web({ servicePort: 80, servers: [{ name: 'db', address: '10.0.0.1' }] }) },
      '200 T: success',
      holds('/T/db:80'),
    ),
  ],
  'a drain drops the additions to another pool, until the next post': [
    startTwo,
    post(hazard, '200 T: success', hold(['/T/10.0.0.1:80 disabled'], [])),
    post(hazard, '200 T: success', hold(['/T/10.0.0.1:80 disabled'], ['/T/10.0.1.2:80'])),
    post(hazard, '200 T: no change'),
  ],
  'a drain keeps the additions to its own pool and to a new one': [
    startTwo,
    post(
      two([member(['10.0.0.1'], DRAINED), member(['10.0.0.2'])], [member(['10.0.1.1'])], {
        fresh: pool(member(['10.0.2.1'])),
      }),
      '200 T: success',
      hold(['/T/10.0.0.1:80 disabled', '/T/10.0.0.2:80'], ['/T/10.0.1.1:80'], { '/T/A/fresh': ['/T/10.0.2.1:80'] }),
    ),
  ],
  'a drain keeps the additions to another pool that is edited too': [
    startTwo,
    post(
      two([member(['10.0.0.1'], DRAINED)], [member(['10.0.1.1', '10.0.1.2'], { ratio: 2 })]),
      '200 T: success',
      hold(['/T/10.0.0.1:80 disabled'], ['/T/10.0.1.1:80 ratio 2', '/T/10.0.1.2:80 ratio 2']),
    ),
  ],
  'a drain keeps the additions of another tenant': [
    post({ T: tenant('10.0.0.1'), U: tenant() }, '200 T: success, U: success', {
      pools: { '/T/A/web': ['/T/10.0.0.1:80'], '/U/A/web': [] },
    }),
    post({ T: at('10.0.0.1', DRAINED), U: tenant('10.0.1.1') }, '200 T: success, U: success', {
      pools: { '/T/A/web': ['/T/10.0.0.1:80 disabled'], '/U/A/web': ['/U/10.0.1.1:80'] },
    }),
  ],
  'a new rate limit is an edit, and drops the additions to another pool': [
    startTwo,
    post(
      two([member(['10.0.0.1'], { rateLimit: 10 })], [member(['10.0.1.1', '10.0.1.2'])]),
      '200 T: success',
      hold(['/T/10.0.0.1:80'], ['/T/10.0.1.1:80']),
    ),
  ],
  'a new description is no edit, and keeps the additions to another pool': [
    startTwo,
    post(
      two([member(['10.0.0.1'], { description: 'new' })], [member(['10.0.1.1', '10.0.1.2'])]),
      '200 T: success',
      hold(['/T/10.0.0.1:80'], ['/T/10.0.1.1:80', '/T/10.0.1.2:80']),
    ),
  ],
  'a removal is no edit, and keeps the additions to another pool': [
    startTwo,
    post(two([], [member(['10.0.0.1'])]), '200 T: success', hold([], ['/T/10.0.0.1:80'])),
  ],
};
