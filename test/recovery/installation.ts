import { cpSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from '../support/world.ts';

/** The list of migrations in a built file, up to its closing bracket. */
const MIGRATIONS = /(CREATE TABLE meta[^`]*`(?:,\s*`[^`]*`)*),?\s*\]/;
const CHUNK = /^(.+)-[\w-]{8}\.js$/;

/** Installs a copy of this build in the world. */
export function install(world) {
  const folder = join(world.root, 'installed');
  const dist = join(folder, 'dist');
  cpSync(join(ROOT, 'dist'), dist, { recursive: true });
  cpSync(join(ROOT, 'package.json'), join(folder, 'package.json'));
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));

  return {
    dist,
    cli: join(dist, 'cli.js'),
    /** Replaces it with a build that adds `migration`, has none of the old chunks, and sets BUILD=new for its tasks. */
    upgrade(migration) {
      const next = join(folder, 'next');
      cpSync(join(ROOT, 'dist'), next, { recursive: true });
      rebuild(next, migration);
      rmSync(dist, { recursive: true, force: true });
      renameSync(next, dist);
    },
  };
}

function rebuild(dist, migration) {
  const files = readdirSync(dist).filter((name) => name.endsWith('.js'));
  const chunks = new Set(files.filter((name) => CHUNK.test(name)));
  const renamed = (name) => (chunks.has(name) ? `new-${name}` : name);
  const migrated = [];
  for (const name of files) {
    const code = readFileSync(join(dist, name), 'utf8');
    if (MIGRATIONS.test(code)) migrated.push(name);
    const changed = code
      .replace(MIGRATIONS, `$1,\`${migration}\`]`)
      .replace(/(?<=\.\/)[\w.-]+\.js/g, renamed)
      .replace(/^(?=import )/m, name === 'runner.js' ? "process.env.BUILD = 'new';" : '');
    rmSync(join(dist, name));
    writeFileSync(join(dist, renamed(name)), changed);
  }
  expect(migrated).toEqual(expect.arrayContaining(['runner.js', 'mcp-server.js', expect.stringMatching(CHUNK)]));
  writeFileSync(join(dist, 'build.json'), JSON.stringify({ id: 'new' }));
}
