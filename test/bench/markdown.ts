// Formats figures and Markdown tables.

/** Three significant digits at least. What was not measured is blank. */
export function figure(value, unit = '') {
  if (!Number.isFinite(value)) return '';
  if (unit === 'ms' && value >= 1000) return figure(value / 1000, 's');
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits) + (['', 'x', '%'].includes(unit) ? unit : ` ${unit}`);
}

export function verdict(met) {
  if (met === undefined) return '';
  return met ? 'met' : '**missed**';
}

/** Empty if there are no rows. */
export function table(title, head, rows) {
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  return rows.length > 0 ? `### ${title}\n\n${lines.join('\n')}\n` : '';
}
