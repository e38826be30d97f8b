// Sequences in which a member's description changes, as it does when direct updates mark a drained member.
import { at, DRAINED, post, send } from './steps.ts';

const ONE = '10.0.0.1';
const MEMBER = `/mgmt/tm/ltm/pool/~T~A~web/members/~T~${ONE}:80`;
const OWN = { remark: 'own' };
const DISABLED = { ...DRAINED, remark: 'hubsync: disabled' };
const OFFLINE = { adminState: 'offline', remark: 'hubsync: offline' };

const is = (state = '') => ({ pools: { '/T/A/web': [`/T/${ONE}:80 ${state}`.trim()] } });
const declare = (fields, gives, expected) => post({ T: at(ONE, fields) }, gives, expected);
const patch = (session, state, description, expected) =>
  send(`PATCH ${MEMBER}`, { session, state, description }, '200', expected);

export const DESCRIPTIONS = {
  'a state and a description that iControl REST set together are no change': [
    declare(OWN, '200 T: success', is()),
    patch('user-disabled', 'user-up', DISABLED.remark, is('disabled')),
    declare(DISABLED, '200 T: no change'),
    patch('user-disabled', 'user-down', OFFLINE.remark, is('offline')),
    declare(OFFLINE, '200 T: no change'),
    patch('user-enabled', 'user-up', '', is()),
    declare({}, '200 T: no change'),
  ],
  'a post gives a member a new state and its first description together': [
    declare({}, '200 T: success', is()),
    declare(DISABLED, '200 T: success', is('disabled')),
    declare(DISABLED, '200 T: no change'),
  ],
  'a post removes a description that it should change, and the next one sets it': [
    declare(OWN, '200 T: success', is()),
    declare({ remark: 'other' }, '200 T: success'),
    declare({ remark: 'other' }, '200 T: success'),
    declare({ remark: 'other' }, '200 T: no change'),
  ],
  'a post fails if it changes both the state and the description of a member': [
    declare(DISABLED, '200 T: success', is('disabled')),
    declare(OFFLINE, '422 T: failed', { says: 'was not found' }),
    declare(OFFLINE, '422 T: failed'),
    declare({ ...DISABLED, adminState: 'offline' }, '200 T: success', is('offline')),
  ],
  'a post fails if it changes the state of a member and removes its description': [
    declare(DISABLED, '200 T: success', is('disabled')),
    declare({}, '422 T: failed', { says: 'was not found' }),
    declare(DRAINED, '200 T: success'),
    declare({}, '200 T: success', is()),
  ],
};
