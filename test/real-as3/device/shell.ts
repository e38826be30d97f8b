// Answers the shell commands that AS3 and its libraries run on a device: a few of tmsh's, and the vault's.
import { randomBytes } from 'node:crypto';
import { DeviceError } from './errors.ts';

const GROUP = 'ltm data-group internal';

/** Salted like a device's cryptogram, so no two are alike; but anyone can read it. */
const seal = (secret) => `$M$${randomBytes(3).toString('hex')}$${Buffer.from(secret).toString('base64')}`;
const unseal = (sealed) => Buffer.from(sealed.split('$').at(-1), 'base64').toString();

function listGroup(config, path) {
  const { records = new Map() } = config.require(GROUP, path);
  const rows = [...records].map(([name, { data }]) => `        ${name} {\n            data ${data}\n        }\n`);
  return `${GROUP} ${path} {\n${rows.length > 0 ? `    records {\n${rows.join('')}    }\n` : ''}    type string\n}\n`;
}

function mergeGroup(config, file) {
  const items = [...file.matchAll(/"([^"]+)" \{\s*data (\S+)/g)].map(([, name, value]) => [
    name,
    [{ key: 'data', value }],
  ]);
  config.create(GROUP, /\/\S+/.exec(file)[0], [{ key: 'records', operation: 'replace-all-with', items }]);
}

function listSecret(config, name) {
  const { secret } =
    config.get('ltm auth radius-server', `/Common/${name}`) ?? config.require('auth radius-server', `/Common/${name}`);
  return `auth radius-server ${name} {\n    secret ${seal(secret)}\n}\n`;
}

export function runShell(config, command, file) {
  const answers = [
    [/list sys db systemauth\.primaryadminuser/, () => 'sys db systemauth.primaryadminuser {\n    value "admin"\n}\n'],
    [/^if .* delete ltm data-group internal (\S+);/, (path) => config.get(GROUP, path) && config.delete(GROUP, path)],
    [/list ltm data-group internal (\S+)/, (path) => listGroup(config, path)],
    [/list sys folder (\S+)/, (path) => void config.require('sys folder', path)],
    [/create (sys folder|ltm data-group internal) (\S+)/, (kind, path) => config.create(kind, path)],
    [/load sys config merge file/, () => mergeGroup(config, file)],
    [/list auth radius-server (\S+) secret/, (name) => listSecret(config, name)],
    [/f5_decrypt_string\("([^"]+)"/, unseal],
  ];
  for (const [pattern, answer] of answers) {
    const match = pattern.exec(command);
    if (match) return answer(...match.slice(1)) ?? '';
  }
  throw new DeviceError(400, `the stub device lacks the command: ${command}`);
}
