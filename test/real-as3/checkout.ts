// The checkout of AS3 that `AS3_DIR` names, and whether it is fit to run.
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** The release that the simulator follows. */
const RELEASE = '3.56';
const PREPARATION = {
  'node_modules/ajv': 'npm ci --omit=dev --omit=optional --ignore-scripts',
  'src/schema/latest/adc-schema.json': 'node scripts/build/schema-build.js',
};

/** For `describe.skipIf(as3Missing)`. */
export const as3Missing = !process.env.AS3_DIR;

/** The checkout's absolute path. Throws, saying what to do, unless it is a prepared checkout of the right release. */
export function checkout(named = process.env.AS3_DIR) {
  const folder = resolve(named);
  const has = (path) => existsSync(join(folder, path));
  const unfit = (why) => new Error(`AS3_DIR is ${folder}, which ${why}. See docs/real-as3.md.`);
  if (!has('.')) throw unfit('does not exist');
  if (!has('src/nodejs/restWorker.js') || !has('package.json')) {
    throw unfit('is not a checkout of F5Networks/f5-appsvcs-extension');
  }
  const { version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  if (!String(version).startsWith(`${RELEASE}.`)) throw unfit(`holds AS3 ${version}, but the tests need ${RELEASE}`);
  const undone = Object.entries(PREPARATION).filter(([result]) => !has(result));
  if (undone.length > 0) throw unfit(`is not prepared. Run there: ${undone.map(([, step]) => step).join(' && ')}`);
  return folder;
}
