import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readJson } from './checkout.js';

const PACKAGE_FOLDER = /^\/.*\/node_modules\/(@[^/]+\/)?[^/]+/;

/** The licence of every package that one of the bundled `modules` belongs to, as one text. */
export function licenceNotices(modules) {
  const folders = new Set(modules.flatMap((module) => PACKAGE_FOLDER.exec(module)?.[0] ?? []));
  const notices = new Set([...folders].map(noticeOf).sort());
  return ['errand bundles the packages below.', ...notices].join(`\n\n${'-'.repeat(80)}\n\n`).concat('\n');
}

function noticeOf(folder) {
  const { name, version, license } = readJson(join(folder, 'package.json'));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|copying)\b/i.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`${name} ${version} (${license})`, ...texts].join('\n\n');
}
