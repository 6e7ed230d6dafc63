// The packages that the build copies into dist/ are dev dependencies, so npm does not show users that they have them.
// These two files do.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUNDLED_PACKAGES, ROOT, readJson } from './checkout.js';

const PACKAGE_FOLDER = /^\/.*\/node_modules\/(@[^/]+\/)?[^/]+/;
/** Some packages are published with other packages already bundled into them. A comment names each such source file. */
const EMBEDDED_SOURCE = /^\/\/ ?(?:#region )?\S*node_modules\/\.pnpm\/(@?[^@]+)@([^_/]+)/gm;
const LICENCE_FILE = /^(licen[cs]e|notice|copying)\b/i;
const SEPARATOR = `\n\n${'-'.repeat(80)}\n\n`;

/** Writes the list and the licences of the packages that `moduleIds`, the files in the bundles, come from. */
export function writeNotices(outDir, moduleIds) {
  const packages = packagesOf(moduleIds);
  const list = packages.map(({ name, version, license }) => ({ name, version, license }));
  writeFileSync(join(outDir, BUNDLED_PACKAGES), `${JSON.stringify(list, null, 2)}\n`);
  const notices = ['errand bundles the packages below.', ...packages.map(noticeOf)];
  writeFileSync(join(outDir, 'THIRD-PARTY-NOTICES.txt'), `${notices.join(SEPARATOR)}\n`);
}

/** Each version of each package once, sorted by name. */
function packagesOf(moduleIds) {
  const files = [...new Set(moduleIds)].filter((id) => PACKAGE_FOLDER.test(id)).sort();
  const folders = new Set(files.map((file) => PACKAGE_FOLDER.exec(file)[0]));
  const installed = [...folders].map((folder) => ({ ...readJson(join(folder, 'package.json')), folder }));
  // An installed package comes last, so that it replaces an embedded copy of the same version.
  const all = [...files.flatMap(packagesEmbeddedIn), ...installed];
  const byId = new Map(all.map((each) => [`${each.name} ${each.version}`, each]));
  return [...byId.keys()].sort().map((id) => byId.get(id));
}

/** An embedded package comes without its licence, so that is taken from an installed version of the same package. */
function packagesEmbeddedIn(file) {
  const code = existsSync(file) ? readFileSync(file, 'utf8') : '';
  return [...code.matchAll(EMBEDDED_SOURCE)].map(([, folderName, version]) => {
    const name = folderName.replace('+', '/');
    const folder = join(ROOT, 'node_modules', name);
    const host = readJson(join(PACKAGE_FOLDER.exec(file)[0], 'package.json')).name;
    const license = readJson(join(folder, 'package.json'))?.license ?? `as part of ${host}`;
    return { name, version, license, folder };
  });
}

function noticeOf({ name, version, license, folder }) {
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => LICENCE_FILE.test(file)) : [];
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  if (texts.length === 0) texts.push(`No licence file came with this code. See https://www.npmjs.com/package/${name}`);
  return [`${name} ${version} (${license})`, ...texts].join('\n\n');
}
