// Text for people: messages of errors, short lists, and users' words made safe for a terminal.
import leven from 'leven';

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A failed connection to a name with several addresses is an AggregateError with a code and no message.
  return error.message || ((error as NodeJS.ErrnoException).code ?? error.name);
}

/** Escapes control and invisible characters, which could otherwise forge lines or drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${(char.codePointAt(0) ?? 0).toString(16)}}`);
}

export function brief(items: readonly string[], most = 5): string {
  const more = items.length - most;
  return items.slice(0, most).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** Orders by code unit, which unlike localeCompare is the same on every machine. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

/**
 * The candidate that `word` is most likely a slip for, if any is close. Case does not count, and one edit is allowed
 * for every three characters, three at most. Two swapped neighbours are one edit away. A tie goes to the first by name.
 */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = word.toLowerCase();
  const letters = (text: string): string => text.split('').sort().join('');
  let best: string | undefined;
  let least = Math.min(3, Math.floor(typed.length / 3)) + 1;
  for (const candidate of [...candidates].sort(compareText)) {
    if (candidate === word) return candidate;
    const known = candidate.toLowerCase();
    const edits = leven(typed, known, { maxDistance: 4 });
    const distance = edits === 2 && letters(typed) === letters(known) ? 1 : edits;
    if (distance < least) [best, least] = [candidate, distance];
  }
  return best;
}
