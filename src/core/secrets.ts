// Which parts of a declaration are secret, which of them AS3 rewrites, and how to keep them out of messages.
import { isObject, someProperty, type Json, type JsonObject } from './json.ts';

const REWRITTEN = new Set([
  ...['ciphertext', 'protected', 'miniJWE', 'privateKey', 'token'],
  ...['secretAccessKey', 'accessKeyId', 'encodedCredentials', 'encodedToken'],
  ...['apiAccessKey', 'resourceGroup', 'subscriptionId', 'directoryId', 'applicationId'],
]);

export function masksConstants(constants: JsonObject | undefined): boolean {
  return constants?.maskConstants === true;
}

/** Whether AS3 gives this property back in another form than it was posted in, so that it cannot be compared. */
export function isRewritten(parent: JsonObject, key: string): boolean {
  if (masksConstants(parent)) return key !== 'class' && key !== 'maskConstants';
  const value = parent[key];
  // An application or pool may be called `token`; a secret has no class.
  return REWRITTEN.has(key) && !(isObject(value) && 'class' in value);
}

/** Whether AS3 blanked part of a copy that it gave back. Posting such a copy would destroy the real values. */
export function isBlanked(copy: Json): boolean {
  return someProperty(copy, (_, value) => value === '**MASKED**' || value === '<redacted>');
}

const HIDDEN = new Set([
  'privateKey',
  'ciphertext',
  'pkcs12',
  'secretAccessKey',
  'apiAccessKey',
  'encodedCredentials',
  'encodedToken',
  'token',
]);

/** A copy without keys and passphrases. A pointer to a key that lies elsewhere is no secret, and stays. */
export function withoutSecrets(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutSecrets);
  if (!isObject(value)) return typeof value === 'string' && value.includes('PRIVATE KEY-----') ? '(secret)' : value;
  const hides = (key: string, item: Json): boolean => {
    if (masksConstants(value)) return key !== 'class' && key !== 'maskConstants';
    return HIDDEN.has(key) && (!isObject(item) || 'base64' in item || 'text' in item);
  };
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, hides(key, item) ? '(secret)' : withoutSecrets(item)]),
  );
}

/** Properties whose values say where a fault lies and hold no secret. */
const STRUCTURAL = /^(class|use|bigip|pool|monitors?|monitorType|address|(server|virtual)Addresses|hubsync)$/;
const MASK = '[redacted]';
const MAX_MESSAGE_LENGTH = 600;

/**
 * An appliance's message without the contents of `posted`. Names and references stay. Devices quote fragments (a line
 * of an iRule, the start of a key), so long words that occur anywhere in a value are masked as well as whole values.
 */
export function scrub(message: string, posted: Json): string {
  const names = new Set<string>();
  const values = new Set<string>();
  const collect = (value: Json, key: string): void => {
    if (Array.isArray(value)) for (const item of value) collect(item, key);
    else if (isObject(value)) {
      for (const [name, item] of Object.entries(value)) {
        names.add(name);
        collect(item, name);
      }
    } else if (typeof value === 'string' && !STRUCTURAL.test(key)) {
      values.add(value);
      if (key === 'base64' || key === 'ciphertext') values.add(Buffer.from(value, 'base64').toString());
    }
  };
  collect(posted, '');

  let text = message.slice(0, 10 * MAX_MESSAGE_LENGTH);
  for (const value of values) {
    if (value.length < 3 || names.has(value) || !text.includes(value)) continue;
    const literal = value.replace(/[^\w\s]/g, '\\$&');
    text = text.replace(new RegExp(`(?<![A-Za-z])${literal}(?![A-Za-z])`, 'g'), MASK);
  }
  const contents = [...values].join('\n');
  const mask = (word: string): string => (!names.has(word) && contents.includes(word) ? MASK : word);
  return text
    .slice(0, MAX_MESSAGE_LENGTH)
    .replace(/[^\s"'[\]{}]{6,}/g, mask)
    .replace(/[\w+=-]{6,}/g, mask)
    .replace(/\s+/g, ' ')
    .replace(/\[*(\[redacted\]\]*\W?)+(?=\[redacted)/g, '');
}
