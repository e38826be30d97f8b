// Kubernetes label and field selectors, as predicates on objects.

import { ApiError, type KubeObject } from './api-store.ts';
import { asObject } from './wire.ts';

export type Selector = (object: KubeObject) => boolean;

function labelRequirement(text: string): Selector {
  const [, negated, key = '', operator, operand = ''] =
    /^(!?)\s*([\w./-]+)(?:\s*(==|!=|=|\sin\b|\snotin\b)\s*([\w.-]*|\([\w\s,.-]*\)))?$/.exec(text) ?? [];
  if (!key || (negated && operator)) throw new ApiError(400, 'BadRequest', `unable to parse requirement: ${text}`);
  const values = operand.replace(/[()\s]/g, '').split(',');
  const inverted = negated === '!' || operator === '!=' || operator?.trim() === 'notin';
  return ({ metadata: { labels = {} } }) =>
    inverted !== (Object.hasOwn(labels, key) && (!operator || values.includes(labels[key] ?? '')));
}

function fieldRequirement(text: string): Selector {
  const [, path, operator, value] = /^([\w.]+)(==|!=|=)(.*)$/.exec(text) ?? [];
  if (!path) throw new ApiError(400, 'BadRequest', `invalid field selector: ${text}`);
  return (object) => {
    const found = path.split('.').reduce<unknown>((parent, step) => asObject(parent)[step], object);
    return ((found ?? '') === value) !== (operator === '!=');
  };
}

export function parseSelector(query: URLSearchParams): Selector {
  // Commas inside parentheses separate values, not requirements.
  const terms = (name: string): string[] =>
    (query.get(name) ?? '')
      .split(/,(?![^(]*\))/)
      .map((term) => term.trim())
      .filter(Boolean);
  const requirements = [
    ...terms('labelSelector').map(labelRequirement),
    ...terms('fieldSelector').map(fieldRequirement),
  ];
  return (object) => requirements.every((holds) => holds(object));
}
