import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readProjectSettings, readUserSettings } from '../../src/config/settings-file.ts';
import { readTasksFile } from '../../src/config/tasks-file.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

const EXAMPLES = readdirSync(join(ROOT, 'docs'), { recursive: true })
  .filter((page) => page.endsWith('.md'))
  .flatMap((page) => {
    const blocks = readFileSync(join(ROOT, 'docs', page), 'utf8').match(/(?<=```yaml\n)[\s\S]*?(?=```)/g) ?? [];
    return blocks.map((text) => ({ page, text }));
  });

/** Reads an example as the file that it is meant for. */
function read(text, world) {
  if (/^tasks:/m.test(text)) return readTasksFile(world.write('tasks.yaml', text), world.cwd);
  const isForProject = /^(name|accept_from):/m.test(text);
  world.write(isForProject ? 'errand.yaml' : 'config.yaml', text);
  return isForProject ? readProjectSettings(world.cwd) : readUserSettings(world.cwd);
}

test('errand accepts every YAML example in the manual', async ({ world }) => {
  expect(EXAMPLES.map(({ page }) => page)).toContain('guides/overnight.md');
  for (const { page, text } of EXAMPLES) await expect(read(text, world), `${page}:\n${text}`).resolves.not.toEqual({});
});
