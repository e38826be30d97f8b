// Reads JSON that may have comments and trailing commas.
import { findNodeAtLocation, parseTree, printParseErrorCode, visit, type Node } from 'jsonc-parser';
import type { Json, JsonObject, Path } from '../../json.ts';
import { keyFault, likelyCause, lineAt, MAX_DEPTH, SyntaxFault, TOO_DEEP, type Parsed } from './syntax.ts';

const OPTIONS = { allowTrailingComma: true };

const CAUSES: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  CommaExpected: 'a comma is missing before this',
  ColonExpected: 'a colon is missing',
  CloseBraceExpected: 'a closing brace is missing',
  CloseBracketExpected: 'a closing bracket is missing',
  EndOfFileExpected: 'text follows the closing brace',
  PropertyNameExpected: 'a key in double quotes is expected',
  ValueExpected: 'a value is missing',
  InvalidSymbol: 'not JSON: text needs double quotes, and comments start with //',
  InvalidCharacter: 'a tab or control character inside a string must be escaped',
  InvalidEscapeCharacter: 'a backslash inside a string must be doubled',
  UnexpectedEndOfString: 'a closing quote is missing',
  UnexpectedEndOfComment: 'a comment is not closed',
};

interface Frame {
  container: JsonObject | Json[];
  key: string;
  keyOffset: number;
}

export function parseJson(text: string): Parsed {
  const root: Json[] = [];
  const outer: Frame[] = [];
  let frame: Frame = { container: root, key: '', keyOffset: 0 };

  const add = (value: Json): void => {
    const { container, key, keyOffset } = frame;
    if (Array.isArray(container)) {
      container.push(value);
      return;
    }
    const fault = keyFault(container, key, value);
    if (fault) throw new SyntaxFault(fault, text, keyOffset);
    container[key] = value;
  };
  const open = (container: Frame['container'], offset: number): void => {
    if (outer.push(frame) > MAX_DEPTH) throw new SyntaxFault(TOO_DEEP, text, offset);
    frame = { container, key: '', keyOffset: offset };
  };
  const close = (): void => {
    const { container } = frame;
    frame = outer.pop() ?? frame;
    add(container);
  };

  visit(
    text,
    {
      onObjectBegin: (offset) => open({}, offset),
      onArrayBegin: (offset) => open([], offset),
      onObjectEnd: close,
      onArrayEnd: close,
      onObjectProperty: (key, offset) => {
        frame.key = key;
        frame.keyOffset = offset;
      },
      onLiteralValue: (value: Json, offset) => {
        if (value === Infinity || value === -Infinity) throw new SyntaxFault('a number is too large', text, offset);
        add(value);
      },
      onError: (code, offset) => {
        const cause = likelyCause(text, offset) ?? CAUSES[printParseErrorCode(code)] ?? 'not valid JSON';
        throw new SyntaxFault(cause, text, offset);
      },
    },
    OPTIONS,
  );

  let tree: Node | undefined;
  const lineOf = (path: Path): number => {
    tree ??= parseTree(text, [], OPTIONS);
    const node = tree && findNodeAtLocation(tree, [...path]);
    return node || path.length === 0 ? lineAt(text, node?.offset ?? 0) : lineOf(path.slice(0, -1));
  };
  return { value: root[0] ?? null, lineOf };
}
