import { join } from 'node:path';
import { expect } from 'vitest';

/** Registers a project for each key, with the value as its errand.yaml, and gives their folders by name. */
export async function addProjects(world, settingsByName) {
  const folders = {};
  for (const [name, settings] of Object.entries(settingsByName)) {
    folders[name] = join(world.root, name);
    world.write(join(folders[name], 'errand.yaml'), JSON.stringify({ name, ...settings }));
  }
  expect(await world.errand(['project', 'add', ...Object.values(folders)])).toMatchObject({ code: 0, stderr: '' });
  return folders;
}
