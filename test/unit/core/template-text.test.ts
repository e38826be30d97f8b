// Template text as people save it gives the clean result, or a line and a cause that quote nothing.
import { expect, it } from 'vitest';
import { problemIn, sourceOf } from '../../support/view.ts';

const JSON_TEXT = `{
  "class": "ADC",
  "shop": {
    "class": "Tenant",
    "remark": "hunter2",
    "app": {
      "class": "Application",
      "pool": {
        "class": "Pool",
        "monitors": ["http", "tcp"],
        "members": [{ "servicePort": 80, "serverAddresses": [] }]
      }
    }
  }
}
`;
const YAML_TEXT = `class: ADC
shop:
  class: Tenant
  remark: hunter2
  app:
    class: Application
    pool:
      class: Pool
      monitors: [http, tcp]
      members:
        - servicePort: 80
          serverAddresses: []
`;
const json = (from, to) => JSON_TEXT.replace(from, () => to);
const yaml = (from, to) => YAML_TEXT.replace(from, () => to);
const templateIn = (text) => sourceOf(text).tenants.get('shop')?.template;

it.each([
  ['a wrapper', `{"class": "AS3", "action": "deploy", "persist": true, "declaration": ${JSON_TEXT}}`],
  ['a byte order mark', `\ufeff${JSON_TEXT}`],
  ['CRLF', json(/\n/g, '\r\n')],
  ['CR after comments', json(/\n/g, ' // note\r')],
  ['tabs', json(/ {2}/g, '\t')],
  ['one line', json(/\s/g, '')],
  ['blank lines around it', `\n\n  ${JSON_TEXT}\n\n`],
  ['comments', `// head\n/* { */ ${json('"Pool",', '"Pool", // "x": 1,')} // tail`],
  ['trailing commas', json('[] }]', '[], },],')],
  ['a key repeated with an equal value', json('"class": "Pool",', '"class": "Pool", "class": "Pool",')],
  ['escapes', json('hunter2', String.raw`\u0068unter2`)],
  ['keys in another order', json(/"servicePort.*\[\]/, '"serverAddresses": [], "servicePort": 80')],
  ['YAML', YAML_TEXT],
  ['YAML with a byte order mark and CRLF', `\ufeff${yaml(/\n/g, '\r\n')}`],
  ['YAML with comments and document marks', `# head\n---\n${yaml('Pool', 'Pool # note')}...\n---\n`],
  ['YAML with a merge key', `scratch: &base {class: Pool, monitors: [icmp]}\n${yaml('class: Pool', '<<: *base')}`],
])('reads the same tenant from a template with %s', (_, text) => {
  expect(problemIn(sourceOf(text))).toBeUndefined();
  expect(templateIn(text).body).toEqual(JSON.parse(JSON_TEXT).shop);
  expect(templateIn(text).digest).toBe(templateIn(JSON_TEXT).digest);
});

const withoutComma = json('"hunter2",', '"hunter2"');

it.each([
  ['a missing comma', withoutComma, 6, /comma is missing/],
  ['a missing comma, with CRLF', withoutComma.replaceAll('\n', '\r\n'), 6, /comma is missing/],
  ['a missing comma, after a comment', `// head\n${withoutComma}`, 7, /comma is missing/],
  ['a missing comma in a list', json('"http",', '"hunter2"'), 10, /comma is missing/],
  ['a missing colon', json('"remark":', '"hunter2"'), 5, /colon is missing/],
  ['a missing quote', json('"hunter2"', '"hunter2'), 5, /closing quote/],
  ['a missing brace', JSON_TEXT.trimEnd().slice(0, -2), 14, /closing brace/],
  ['text after the end', `${JSON_TEXT}"hunter2"`, 16, /follows the closing brace/],
  ['single quotes', json('"hunter2"', "'hunter2'"), 5, /double quotes/],
  ['typographic quotes', json('"hunter2"', '“hunter2”'), 5, /typographic/],
  ['a non-breaking space', json(' "hunter2"', '\u00a0"hunter2"'), 5, /non-breaking/],
  ['a # comment in JSON', json('"remark"', '# hunter2\n"remark"'), 5, /comments start with \/\//],
  ['a tab in a string', json('hunter2', 'hunter2\t'), 5, /tab/],
  ['a lone backslash', json('hunter2', String.raw`hunter2\d`), 5, /backslash/],
  ['an endless number', json('80', '1e999'), 11, /too large/],
  ['a key repeated with another value', json('"app":', '"remark": "other",\n"app":'), 6, /repeated/],
  ['a bare placeholder', json('80', '${hunter2}'), 11, /placeholder/],
  ['a bare Helm placeholder', json('80', '{{ .Values.hunter2 }}'), 11, /placeholder/],
  ['a quoted placeholder', json('"tcp"', '"${hunter2}"'), 10, /placeholder/],
  ['a quoted shell variable', json('"tcp"', '"$MONITOR"'), 10, /placeholder/],
  ['a placeholder inside text', json('hunter2', 'hunter2-${STAGE}'), 5, /placeholder/],
  ['a lower-case placeholder inside text', json('"tcp"', '"tcp_${hunter2}"'), 10, /placeholder/],
  ['a quoted Helm placeholder', json('hunter2', '{{ .Values.hunter2 }}'), 5, /placeholder/],
  ['a placeholder for a name', json('"shop"', '"${hunter2}"'), 3, /placeholder/],
  ['text that was not UTF-8', json('hunter2', 'hunter2\ufffd'), 5, /UTF-8/],
  ['stray content for a name', json('"app"', '"my hunter2"'), 6, /starts with a letter/],
  ['YAML indented with a tab', yaml('  remark', '\tremark'), 4, /tabs/],
  ['YAML out of line', yaml('  remark', ' remark'), 4, /indentation/],
  ['a missing comma in YAML', yaml('http,', 'hunter2'), 9, /comma is missing/],
  ['a missing comma in a YAML map', yaml('hunter2', '{a: hunter2 b: 1}'), 4, /comma/],
  ['a // comment in YAML', yaml('  remark', '  // hunter2: x\n  remark'), 4, /start with #/],
  ['a YAML key repeated with another value', yaml('  app:', '  remark: other\n  app:'), 5, /repeated/],
  ['a placeholder in YAML', yaml('80', '${hunter2}'), 11, /placeholder/],
  ['a Helm placeholder in YAML', yaml('hunter2', '{{ .Values.hunter2 }}'), 4, /placeholder/],
  ['an alias without an anchor', yaml('hunter2', '*hunter2'), 4, /anchor/],
  ['an unknown YAML tag', yaml('hunter2', '!hunter2 x'), 4, /YAML/],
  ['JSON without a comma after a # comment', `# head\n${withoutComma}`, 7, /comma/],
  ['JSON without a comma after a document mark', `---\n${withoutComma}`, 7, /comma/],
  ['a /* comment in JSON that starts as YAML', `---\n${json('"hunter2"', '1 /* hunter2 */')}`, 6, /comment|quotes/],
  ['two YAML documents', `${YAML_TEXT}---\n${YAML_TEXT}`, undefined, /several YAML documents/],
  ['nothing', ' \n', 1, /empty/],
  ['a word', 'hunter2', 1, /one AS3 declaration/],
  ['a list of requests', `[${JSON_TEXT}]`, 1, /one AS3 declaration/],
])('refuses %s, with the line and cause', (_, text, line, cause) => {
  const { reason, configMap, message, ...rest } = problemIn(sourceOf(text));
  expect({ reason, configMap }).toEqual({ reason: 'InvalidTemplate', configMap: 'hub/main' });
  expect(message).toMatch(cause);
  if (line) expect(message).toContain(`line ${line}:`);
  expect(JSON.stringify([message, rest])).not.toContain('hunter2');
  expect(templateIn(text)).toBeUndefined();
});

it.each([
  ['a URL', json('"hunter2"', '"https://example.com/*a*/"'), 'https://example.com/*a*/'],
  ['a dollar sign', json('hunter2', 'costs $5'), 'costs $5'],
  ['accents', json('hunter2', 'café'), 'café'],
  ['the YAML word no', yaml('hunter2', 'no'), 'no'],
  ['a YAML date', yaml('hunter2', '2024-01-02'), '2024-01-02'],
  ['an IPv6 address of digits', yaml('hunter2', '2001:0:0:0:0:0:0:1'), '2001:0:0:0:0:0:0:1'],
])('keeps %s as text', (_, text, remark) => {
  expect(templateIn(text).body.remark).toBe(remark);
});

it.each([
  { class: 'iRule', iRule: 'when HTTP_REQUEST { log local0. "${HOST}" ; if {{a} eq $b} {} }' },
  { class: 'Traffic_Log_Profile', requestSettings: { requestTemplate: '${CLIENT_IP} $HTTP_URI' } },
  { class: 'ICAP_Profile', uri: 'icap://${SERVER_IP}:${SERVER_PORT}/scan' },
  { class: 'Endpoint_Policy', rules: [{ actions: [{ type: 'httpRedirect', location: 'tcl:https://${HOST}' }] }] },
])('does not take the variables of $class for placeholders', (item) => {
  const text = json('"pool":', `"item": ${JSON.stringify(item)}, "pool":`);
  expect(templateIn(text).body.app.item).toEqual(item);
});
