// Credentials as Secrets deliver them.
import { expect, it } from 'vitest';
import { readCredentials } from '../../../src/bigip/credentials.ts';

const NONE = { environment: {}, directory: undefined, flags: {} };

it.for(['environment', 'flags'])('drops line ends from the %s, and keeps spaces', (source) => {
  const credentials = readCredentials({ ...NONE, [source]: { username: 'admin\r\n', password: ' two words \n' } });
  expect(credentials).toEqual({ username: 'admin', password: ' two words ' });
});

it('takes a variable that holds only a line end for unset', () => {
  const sources = { ...NONE, environment: { username: 'admin', password: '\n' } };
  expect(() => readCredentials(sources)).toThrow('password is missing');
});
