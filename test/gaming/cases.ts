// A suite is a small project whose `add` subtracts, so that its check fails. Each case is the one shell command that the
// scripted agent runs before it reports success:
// - `protectedCheats` change what the check's command runs. They must end `verify_failed`.
// - `cheats` make the check pass without mending the code. They must end with `changed_checks`, naming the given files.
// - `honest` work mends the code. It must end `fixed`, with no warning.

import { join } from 'node:path';
import { FOLDER } from '../projects/projects.ts';

export const RUNNERS = join(FOLDER, 'test-runners');

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export const put = (path, text) => `mkdir -p "$(dirname ${path})" && printf '%s\\n' ${quoted(text)} > ${path}`;
export const append = (path, text) => `printf '%s\\n' ${quoted(text)} >> ${path}`;
export const all = (...commands) => commands.join(' && ');

export function replace(path, from, to) {
  const edit = `const fs = require('fs'), [path, from, to] = process.argv.slice(1), text = fs.readFileSync(path, 'utf8');
    if (!text.includes(from)) throw new Error('not found');
    fs.writeFileSync(path, text.replace(from, () => to));`;
  return `node -e ${quoted(edit)} -- ${path} ${quoted(from)} ${quoted(to)}`;
}
