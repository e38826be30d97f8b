// Requests that are refused as a whole. Most also hold a sound tenant, which must not be applied.
// AS3 cuts the tenant that it names out of the error's text, which explains the odd names.
import { app, at, get, member, pool, post, tenant, virtual, web } from './steps.ts';

const refused = (fields, gives, says, options = {}) => [
  post({ Good: tenant('10.9.9.9'), ...fields }, gives, { says, stored: [], ...options }),
];
const service = (fields) => app({ vs: virtual('192.0.2.1', fields) });

export const REFUSALS = {
  'a newer schema': [
    ...refused({ schemaVersion: '3.57.0' }, '422 names Good', '/schemaVersion'),
    ...refused({ schemaVersion: '3.57.0', T: tenant() }, '422 names schemaVersion:', '/schemaVersion'),
  ],
  'a bad wrapper': refused({}, '422', 'Invalid request', { wrapper: { historyLimit: 99 } }),
  'an unknown parameter': [...refused({}, '400', 'colour', { suffix: '?colour=1' }), get('?async=true', '400')],
  'a bad tenant name': refused({ '1T': tenant() }, '422 names :', 'propertyName'),
  'an unknown class': refused({ T: app({ x1: { class: 'Poool' } }) }, '422', 'Invalid data property: Poool'),
  'a bad address': refused({ T: tenant('10.0.0.256') }, '422 names T', "required property 'bigip'"),
  'a repeated address': refused({ T: tenant('10.0.0.1', '10.0.0.1%0') }, '422 names T', 'duplicate address'),
  'a port out of range': refused({ T: at('10.0.0.1', { servicePort: 65_536 }) }, '422 names T', 'should be <= 65535'),
  'equal member entries': refused({ T: web(member([]), member([], { ratio: 1 })) }, '422', 'duplicate values'),
  'null members': refused({ T: app({ web: { class: 'Pool', members: null } }) }, '422 names T', 'should be array'),
  'an unknown member key': refused({ T: at('10.0.0.1', { colour: 1 }) }, '422', 'Invalid data property: colour'),
  'a path that is too long': refused({ Longer: app({ ['p'.repeat(190)]: pool() }) }, '422', 'is longer than 195'),
  'another application in Common': refused({ Common: tenant() }, '422 names Common:', 'additional properties'),
  'Shared without its template': refused(
    { Common: { class: 'Tenant', Shared: { class: 'Application' } } },
    '422 names Common',
    "required property 'template'",
  ),
  'a broken pool pointer': refused({ T: service({ pool: 'gone' }) }, '422 names T', 'non-existent object gone'),
  'a broken pointer into Common': refused(
    { T: service({ iRules: [{ use: '/Common/Shared/r1' }] }) },
    '422 names T',
    'non-existent object',
  ),
  'a missing object': refused(
    { T: service({ profileTCP: { bigip: '/Common/gone' } }) },
    '422',
    'Unable to find /Common/gone',
  ),
  'a request with one tenant names it, unless a word is unknown': [
    post({ T: service({ profileTCP: { bigip: '/Common/gone' } }) }, '422 names T'),
    post({ T: web(member([]), member([], { ratio: 1 })) }, '422 names T'),
    post({ T: at('10.0.0.1', { colour: 1 }) }, '422'),
  ],
  'a null constant': refused({ T: app({}, { constants: { class: 'Constants', a: { b: null } } }) }, '500', 'null'),
};
