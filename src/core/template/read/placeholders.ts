// Finds text that AS3 would accept but that nobody means: unrendered placeholders, and the marks of a wrong encoding.
import { isObject, type Json } from '../../json.ts';
import { ANNOTATIONS } from '../../records.ts';
import { ShapeFault, UNRENDERED } from './syntax.ts';

/** Where `${name}` is the language of the value itself: Tcl, scripts and log formats. */
const CODE_CLASSES = /^(iRule|GSLB_iRule|WAF_Policy|ICAP_Profile)$|Log/;
const CODE_KEYS = /^(iRule|script|tcl|expression)$/;
const PLACEHOLDER = /\$\{[\w.]+(:?-[^{}$]*)?\}|^<[A-Z][A-Z\d_-]+>$|^\$\(?[A-Z][A-Z\d_]+\)?$|\{\{-? ?[.\w][^{}]*\}\}/;

/** Throws a ShapeFault. */
export function checkPlaceholders(value: Json, path: (string | number)[]): void {
  if (typeof value === 'string' && PLACEHOLDER.test(value) && !value.startsWith('tcl:')) {
    throw new ShapeFault(
      `${UNRENDERED}, or if it is meant literally set the annotation ${ANNOTATIONS.allowPlaceholders}: "true"`,
      path,
    );
  }
  if (typeof value === 'string' && value.includes('\ufffd')) {
    throw new ShapeFault('garbled text; save it as UTF-8', path);
  }
  if (Array.isArray(value)) value.forEach((item, index) => checkAt(index, item, path));
  if (!isObject(value) || (typeof value.class === 'string' && CODE_CLASSES.test(value.class))) return;
  for (const key of Object.keys(value)) {
    checkAt(key, key, path);
    if (!CODE_KEYS.test(key)) checkAt(key, value[key] ?? null, path);
  }
}

function checkAt(key: string | number, value: Json, path: (string | number)[]): void {
  path.push(key);
  checkPlaceholders(value, path);
  path.pop();
}
