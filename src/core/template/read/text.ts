// Text to JSON values, as people save it: JSON or YAML, with any line ends.
import { createScanner } from 'jsonc-parser';
import { nearest } from '../../../util/text.ts';
import { parseJson } from './json-text.ts';
import { SyntaxFault, type Parsed } from './syntax.ts';
import { parseYaml } from './yaml-text.ts';

const MAX_TEMPLATE_BYTES = 1024 * 1024;
const USED_KINDS = ['ConfigMap', 'Service', 'Endpoints', 'EndpointSlice', 'Node', 'Pod', 'List'];

/** A near miss of a kind that is used counts as that kind, so that it can be reported. */
function isOfOtherKind(document: string): boolean {
  const kinds = [...document.matchAll(/^kind: *["']?(\w+)/gm)].map(([, kind = '']) => kind);
  if (kinds.includes('Secret') && document.includes('kubernetes.io/tls')) return false;
  return kinds.length > 0 && !kinds.some((kind) => kind.endsWith('List') || nearest(kind, USED_KINDS));
}

/** A YAML parser also accepts JSON, but silently misreads it when a comma is missing or a comment is present. */
function looksLikeJson(text: string): boolean {
  const scanner = createScanner(text, true);
  scanner.scan();
  return /[{[]/.test(text.charAt(scanner.getTokenOffset()));
}

function normalise(text: string): string {
  return text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
}

/** The one document of a template or annotation. Throws a SyntaxFault. */
export function parseTemplateText(raw: string): Parsed {
  if (Buffer.byteLength(raw) > MAX_TEMPLATE_BYTES) throw new SyntaxFault('larger than 1 MiB', '', 0);
  const text = normalise(raw);
  if (looksLikeJson(text)) return parseJson(text);
  const [first, second] = parseYaml(text, true);
  if (!first) throw new SyntaxFault('it is empty', '', 0);
  if (second) throw new SyntaxFault('it holds several YAML documents; merge them into one', '', 0);
  return first;
}

/** The documents of a file of Kubernetes manifests that may matter. Throws a SyntaxFault. */
export function parseManifestText(raw: string): Parsed[] {
  const text = normalise(raw);
  if (looksLikeJson(text) && !/^---/m.test(text)) return [parseJson(text)];
  // Other kinds are most of the text, and kubectl forgives things in them that are not YAML. Their lines stay counted.
  const documents = text
    .split(/^(?=---)/m)
    .map((document) => (isOfOtherKind(document) ? document.replace(/^(?!---$).+/gm, '') : document));
  return parseYaml(documents.join(''), false);
}
