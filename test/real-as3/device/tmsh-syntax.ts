// Parses a tmsh command into a kind, a path and a list of edits. There is no schema: shapes are told from the syntax.
const OPERATIONS = new Set(['replace-all-with', 'add', 'delete', 'modify']);
const FLAGS = new Set([
  'enabled',
  'disabled',
  'vlans-enabled',
  'vlans-disabled',
  'internal',
  'ip-forward',
  'l2-forward',
  'stateless',
  'legacy',
]);
const LISTS = new Set(['rules', 'options', 'cert-extension-includes', 'cert-validation-options']);
const OBJECTS = new Set(['fqdn', 'source-address-translation', 'security-nat-policy']);
/** Where the name stands, for the kinds that are named without a path. */
const NAME_POSITIONS = { 'auth partition': 2, 'ltm data-group': 3 };

const camelCase = (key) => key.replace(/-([a-z])/g, (_, letter) => letter.toUpperCase());
const unquote = (token) => (token.startsWith('"') ? token.slice(1, -1).replaceAll('\\"', '"') : token);

/**
 * An edit is `{ key, value }` for a scalar, flag or list, `{ key, edits }` for a nested object,
 * or `{ key, operation, items }` for a named collection, where `items` holds `[name, edits]`.
 */
export function parseCommand(args) {
  const nameAt = NAME_POSITIONS[args.slice(0, 2).join(' ')] ?? args.findIndex((word) => word.startsWith('/'));
  if (nameAt < 0) throw new Error(`the stub device cannot parse: ${args.join(' ')}`);
  const kind = args.slice(0, nameAt).join(' ');
  const name = args[nameAt].replace(/\/$/, '');
  const path = kind === 'auth partition' || name.startsWith('/') ? name : `/Common/${name}`;
  const rest = args.slice(nameAt + 1).join(' ');
  if (kind === 'ltm rule') return { kind, path, edits: [{ key: 'apiAnonymous', value: rest.trim() }] };
  return { kind, path, edits: readEdits((rest.match(/"(?:\\.|[^"\\])*"|\S+/g) ?? []).reverse()) };
}

/** `stack` holds the remaining tokens, the next one last. Each reader consumes its closing brace. */
function readEdits(stack) {
  const edits = [];
  for (let word; (word = stack.pop()) && word !== '}';) {
    const [key, next] = [camelCase(word), stack.at(-1)];
    if (FLAGS.has(word) || next === undefined || next === '}') edits.push({ key, value: true });
    else if (word === 'monitor') edits.push({ key, value: readMonitorRule(stack) });
    else if (OPERATIONS.has(next) && stack.at(-2) === '{')
      edits.push({ key, operation: stack.pop(), items: readItems(stack) });
    else if (next === '{' && LISTS.has(word)) edits.push({ key, value: readItems(stack).map(([name]) => name) });
    else if (next === '{') edits.push({ key, edits: readBlock(stack) });
    else if (!OBJECTS.has(word)) edits.push({ key, value: unquote(stack.pop()) });
  }
  return edits;
}

function readBlock(stack) {
  stack.pop();
  return readEdits(stack);
}

function readItems(stack) {
  const items = [];
  stack.pop();
  for (let name; (name = stack.pop()) && name !== '}';) {
    items.push([unquote(name), stack.at(-1) === '{' ? readBlock(stack) : []]);
  }
  return items;
}

/** `a`, `a and b`, or `min 1 of { a b }`. */
function readMonitorRule(stack) {
  const words = [stack.pop()];
  if (words[0] === 'min') while (stack.length > 0 && words.at(-1) !== '}') words.push(stack.pop());
  else while (stack.at(-1) === 'and') words.push(stack.pop(), stack.pop());
  return words.join(' ');
}
