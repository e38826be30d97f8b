// Reads a file of Kubernetes manifests into documents.
//
// There are two YAML readers. The careful one, which templates use, has the best error messages, but takes a hundred
// times a text's size in memory. The quick one cuts a file into its documents and a list into its items, and has js-yaml
// read these one by one. A file with anything on which the two might disagree, such as an alias or a key that is not
// text, goes to the careful reader.
import { constructFromEvents, CORE_SCHEMA, defineMappingTag, defineSequenceTag, parseEvents } from 'js-yaml';
import { isObject, listOf, type Json, type JsonObject } from '../core/json.ts';
import { parseJson } from '../core/template/read/json-text.ts';
import { lineAt, MAX_DEPTH, SyntaxFault } from '../core/template/read/syntax.ts';
import { looksLikeJson, normalise } from '../core/template/read/text.ts';
import { parseYaml } from '../core/template/read/yaml-text.ts';
import { memoize } from '../util/memoize.ts';
import { quietly } from '../util/quietly.ts';
import { nearest } from '../util/text.ts';
import { USED_KINDS } from './manifest-checks.ts';
import { linesOfJson, linesOfYaml, type LineFinder } from './manifest-lines.ts';

export interface ManifestDocument {
  value: Json;
  lineOf: LineFinder;
}

/** Whole lines of a file, which are YAML by themselves. */
interface Piece {
  text: string;
  linesBefore: number;
}

/** The quick reader has met a piece that needs the careful one. */
class OddPiece extends Error {
  readonly piece: Piece;

  constructor(piece: Piece) {
    super();
    this.piece = piece;
  }
}

/**
 * In a text beyond this length, a syntax error is reported from its piece alone. The careful reader would take seconds
 * and gigabytes to reach the same error.
 */
const LARGE_TEXT = 2 * 1024 * 1024;
const ITEMS = 'items:\n';

/** The documents that may matter. Throws if the text cannot be read. */
export function parseManifestText(raw: string): ManifestDocument[] {
  const text = normalise(raw);
  if (looksLikeJson(text) && !/^---/m.test(text)) return [{ value: parseJson(text).value, lineOf: linesOfJson(text) }];
  // Documents of kinds that hubsync does not read are blanked, which keeps the line numbers. They are most of the text,
  // and kubectl accepts things in them that are not valid YAML.
  const documents = cutAfter(text, /\n(?=---(?:\s|$))/g).map((document) =>
    isOfOtherKind(document) ? document.replace(/^(?!---$).+/gm, '') : document,
  );
  try {
    // A directive or an end marker makes documents begin and end elsewhere than at the cuts.
    if (!/^(%|\.\.\.)/m.test(text)) return readQuickly(documents);
  } catch (error) {
    if (!(error instanceof OddPiece)) throw error;
    if (text.length > LARGE_TEXT) refuseIfBroken(error.piece);
  }
  return readCarefully(documents.join(''));
}

/** Cuts after each line end that `lineEnds` matches. Splitting at a look-behind would take several times as long. */
function cutAfter(text: string, lineEnds: RegExp): string[] {
  const starts = [0, ...Array.from(text.matchAll(lineEnds), ({ index }) => index + 1)];
  return starts.map((start, at) => text.slice(start, starts[at + 1]));
}

/** A near miss of a kind that is used counts as that kind, so that it can be reported. */
function isOfOtherKind(document: string): boolean {
  const kinds = [...document.matchAll(/^kind: *["']?(\w+)/gm)].map(([, kind = '']) => kind);
  if (kinds.includes('Secret') && document.includes('kubernetes.io/tls')) return false;
  const isUsed = (kind: string): boolean =>
    USED_KINDS.includes(kind) || kind.endsWith('List') || nearest(kind, USED_KINDS) !== undefined;
  return kinds.length > 0 && !kinds.some(isUsed);
}

function readCarefully(text: string): ManifestDocument[] {
  const finderOf = linesOfYaml(text, 0);
  return parseYaml(text, false).map(({ value }, index) => ({ value, lineOf: finderOf(index) }));
}

function readQuickly(texts: string[]): ManifestDocument[] {
  return numbered(texts, 0)
    .map((piece) => readList(piece) ?? readDocument(piece))
    .filter(({ value }) => value !== null);
}

function numbered(texts: string[], linesBefore: number): Piece[] {
  let count = linesBefore;
  return texts.map((text) => {
    const piece = { text, linesBefore: count };
    count += lineAt(text, text.length) - 1;
    return piece;
  });
}

const linesOf = memoize(({ text, linesBefore }: Piece) => linesOfYaml(text, linesBefore)(0));
const asList = (item: Piece): Piece => ({ ...item, text: ITEMS + item.text });
const linesOfItem = memoize((item: Piece) => linesOf(asList(item)));

function readDocument(piece: Piece): ManifestDocument {
  return { value: readPiece(piece), lineOf: (path, within) => linesOf(piece)(path, within) };
}

/** Reads a document whose `items` are a block list, as `kubectl get` prints them. Undefined for any other. */
function readList({ text, linesBefore }: Piece): ManifestDocument | undefined {
  const opening = /(?<=^|\n)items:\n(?=( *)- )/.exec(text);
  if (!opening) return undefined;
  const head = text.slice(0, opening.index + ITEMS.length);
  // The items end at the next key of the document.
  const length = text.slice(head.length).search(/(?<=\n)[A-Za-z]|$/);
  const tail = text.slice(head.length + length);
  const frame = quietly(() => load(`${head}- 0\n${tail}`));
  if (!isObject(frame) || listOf(frame.items)[0] !== 0) return undefined;

  const texts = cutAfter(
    text.slice(head.length, head.length + length),
    new RegExp(`\\n(?=${opening[1] ?? ''}- )`, 'g'),
  );
  // Each item is read as a list of one, with `items:` put before it. So the line count starts one line earlier.
  const pieces = numbered(texts, linesBefore + lineAt(head, head.length) - 2);
  const items: Json[] = [];
  for (const piece of pieces) {
    const value = readPiece(asList(piece));
    if (!isObject(value) || Object.keys(value).length > 1 || listOf(value.items).length !== 1) return undefined;
    items.push(...listOf(value.items));
  }
  const lineOf: LineFinder = ([key, index, ...path], within) => {
    const piece = key === 'items' ? pieces[Number(index)] : undefined;
    return piece ? linesOfItem(piece)(['items', 0, ...path], within) : linesBefore + 1;
  };
  return { value: { ...frame, items }, lineOf };
}

function readPiece(piece: Piece): Json {
  const value = quietly(() => load(piece.text));
  if (value === undefined) throw new OddPiece(piece);
  return value;
}

function refuseIfBroken({ text, linesBefore }: Piece): void {
  try {
    parseYaml(text, false);
  } catch (error) {
    // An alias may have its anchor in another piece.
    if (!(error instanceof SyntaxFault) || error.message.includes('alias')) return;
    throw new Error(error.message.replace(/\d+/, String(linesBefore + error.line)), { cause: error });
  }
}

const UNUSUAL = 'left to the careful reader';
const isOdd = (value: unknown): boolean => typeof value === 'number' && !Number.isFinite(value);

/** The quick reader's schema. It refuses whatever JSON could not express, and so leaves that to the careful reader. */
const PLAIN = CORE_SCHEMA.withTags(
  defineMappingTag<JsonObject>('tag:yaml.org,2002:map', {
    create: () => ({}),
    addPair: (object, key, value) => {
      if (typeof key !== 'string' || key === '<<' || key === '__proto__' || isOdd(value)) return UNUSUAL;
      object[key] = value as Json;
      return '';
    },
    // As in kubectl, a repeated key takes its last value.
    has: () => false,
    keys: Object.keys,
    get: (object, key) => object[key as string],
    identify: isObject,
  }),
  defineSequenceTag<Json[]>('tag:yaml.org,2002:seq', {
    create: () => [],
    addItem: (list, item) => (isOdd(item) ? UNUSUAL : void list.push(item as Json)),
    identify: Array.isArray,
  }),
);

/** Reads one document with js-yaml. The library's errors quote the text, so callers must never show them. */
function load(text: string): Json | undefined {
  const events = parseEvents(text, { maxDepth: MAX_DEPTH });
  const [value = null, ...others] = constructFromEvents(events, { source: text, schema: PLAIN, maxAliases: 0 });
  return others.length === 0 ? (value as Json) : undefined;
}
