// Which parts of a declaration are secret, which of them AS3 rewrites, and how to keep them out of messages.
import { isObject, someProperty, type Json, type JsonObject } from './json.ts';

const REWRITTEN = new Set([
  'ciphertext',
  'protected',
  'miniJWE',
  'privateKey',
  'token',
  'secretAccessKey',
  'accessKeyId',
  'encodedCredentials',
  'encodedToken',
  'apiAccessKey',
  'resourceGroup',
  'subscriptionId',
  'directoryId',
  'applicationId',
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

/** What `render` and `diff` print in place of a secret. */
export const HIDDEN = '(secret)';

/**
 * Properties that hold secrets. Most are objects in valid AS3, but one that is given as plain text must be hidden too.
 */
const SECRET_PROPERTY =
  /^(privateKey|ciphertext|pkcs12|encodedCredentials|(secret|api)AccessKey|(encodedT|t)oken|.*([Pp]assphrase|[Pp]assword|[Ss]ecret))$/;
/** The password in a URL, and the value of an Authorization header, as in a monitor's request. */
const CREDENTIALS = /(?<=:\/\/[^/\s:@]{0,99}:)[^/\s]+(?=@)|(?<=authorization: {0,9}(?:basic|bearer) )[\w+/=.~-]+/gi;

const KEY_MARK = 'PRIVATE KEY-----';

function hasKey(text: string): boolean {
  return text.includes(KEY_MARK);
}

function decoded(base64: string): string {
  return Buffer.from(base64, 'base64').toString();
}

/** A copy without keys and passphrases. A pointer to a key that lies elsewhere is no secret, and stays. */
export function withoutSecrets(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutSecrets);
  if (typeof value === 'string') return hasKey(value) ? HIDDEN : value.replace(CREDENTIALS, HIDDEN);
  if (!isObject(value)) return value;
  const copy = { ...value };
  for (const key of Object.keys(value)) copy[key] = isSecret(value, key) ? HIDDEN : withoutSecrets(value[key] ?? null);
  return copy;
}

function isSecret(parent: JsonObject, key: string): boolean {
  const item = parent[key];
  if (masksConstants(parent)) return isRewritten(parent, key);
  if (isObject(item)) return ('base64' in item || 'text' in item) && SECRET_PROPERTY.test(key);
  if (typeof item === 'boolean') return false;
  return (
    SECRET_PROPERTY.test(key) || (typeof item === 'string' && item.length > KEY_MARK.length && hasKey(decoded(item)))
  );
}

/** Properties whose values say where a fault lies and hold no secret. */
const STRUCTURAL = /^(class|use|bigip|pool|monitors?|monitorType|address|(server|virtual)Addresses|hubsync)$/;
const MASK = '[redacted]';
const MAX_MESSAGE_LENGTH = 600;
/** Finds every run of 12 base64 characters. A run of that length does not match part of a key by chance. */
const KEY_FRAGMENT = /(?=([A-Za-z\d+/]{12}))/g;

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
      if (key === 'base64' || key === 'ciphertext') values.add(decoded(value));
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
  return withoutKeys(text.slice(0, MAX_MESSAGE_LENGTH).replace(/\\+[nrt]/g, ' '), [...values].filter(hasKey))
    .replace(/[^\s"'[\]{}]{6,}/g, mask)
    .replace(/[\w+=-]{6,}/g, mask)
    .replace(/\s+/g, ' ')
    .replace(/\[*(\[redacted\]\]*\W?)+(?=\[redacted)/g, '');
}

/** Masks each word that has a part of one of these keys, as it is or in base64, whatever is joined to it. */
function withoutKeys(text: string, keys: string[]): string {
  const forms = keys.flatMap((key) => [key.replace(/\s/g, ''), Buffer.from(key).toString('base64')]).join(' ');
  const quotesKey = (word: string): boolean =>
    [...word.matchAll(KEY_FRAGMENT)].some(([, fragment = '']) => forms.includes(fragment));
  return text.replace(/\S+/g, (word) => (quotesKey(word) ? MASK : word));
}
