import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const TRACKED_FILES = 20_000;
const FILES_IN_FOLDER = 20;
const FOLDERS_IN_PACKAGE = 10;

/** The path of a file among many, in packages of folders. */
export function pathOfFile(top, index) {
  const folder = Math.floor(index / FILES_IN_FOLDER);
  return `${top}/package-${Math.floor(folder / FOLDERS_IN_PACKAGE)}/folder-${folder}/file-${index}.js`;
}

/** Writes files of about 2 KB each, no two alike. */
export function writeFiles(world, top, count) {
  for (let index = 0; index < count; index++) {
    const lines = Array.from(
      { length: 40 },
      (_, line) => `export const value${line} = 'line ${line} of ${top} ${index}';\n`,
    );
    world.write(pathOfFile(top, index), lines.join(''));
  }
}

/** Makes the world's folder a packed repository, as after a clone, in which the user can commit. */
export async function makeBigRepository(world, files = TRACKED_FILES) {
  world.write(join(world.home, '.gitconfig'), '[user]\nname = test\nemail = test@example.com\n[gc]\nauto = 0\n');
  writeFiles(world, 'packages', files);
  // git rereads every file that is as new as its index, which would slow both sides.
  await sleep(1000);
  world.repository({ '.gitignore': 'node_modules\n' });
  world.git(['gc', '-q']);
}
