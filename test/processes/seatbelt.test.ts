// Seatbelt runs only on macOS. These tests read the profile that errand would give it.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { isWithin } from '../../src/core/paths.ts';
import { policyFor } from '../../src/processes/sandbox/policy.ts';
import { seatbelt } from '../../src/processes/sandbox/seatbelt.ts';
import { tempOf } from '../../src/processes/scratch.ts';
import { test } from './support.ts';

function wrapped(world, taskId, { access = 'write', alsoWritable = [], sharedTemp = [], ...more } = {}) {
  const task = { taskId, folder: world.cwd, env: world.env, home: world.errandHome, settings: { access }, ...more };
  const launch = { command: ['-odd', 'a b'], cwd: world.cwd, env: { TMPPREFIX: '/theirs', KEPT: '1' } };
  const { command, env } = seatbelt('sandbox-exec').wrap(launch, policyFor(task, alsoWritable, sharedTemp));
  const parameters = Object.fromEntries(command.flatMap((word) => [/^(PATH\d+)=(.*)/s.exec(word)?.slice(1) ?? []]));
  const profile = command[command.indexOf('-p') + 1];

  /** Follows the profile's rules for one operation as Seatbelt does: the last one that matches wins. */
  function allows(operation, path) {
    const rules = profile.matchAll(
      /^\((allow|deny) (\S+) \((subpath|literal|regex) (?:\(param "(\w+)"\)|#?"(.*)")\)\)$/gm,
    );
    const last = [...rules].findLast(([, , covered, filter, parameter, text]) => {
      const value = parameters[parameter] ?? text;
      if (covered !== operation && !(covered.endsWith('*') && operation.startsWith(covered.slice(0, -1)))) return false;
      if (filter === 'regex') return new RegExp(value).test(path);
      return filter === 'literal' ? value === path : isWithin(value, path);
    });
    return last?.[1] !== 'deny';
  }
  return {
    command,
    env,
    profile,
    allows,
    writable: (paths) => paths.filter((path) => allows('file-write-create', path)),
  };
}

test("temporary files, zsh's included, go to the task's own folder", ({ world, task }) => {
  const { id } = task();
  const { env, writable } = wrapped(world, id, { access: 'read' });
  expect(env).toEqual({ KEPT: '1', TMPDIR: tempOf(id), TMPPREFIX: `${tempOf(id)}/zsh` });
  expect(writable([`${env.TMPPREFIX}1`, '/private/tmp/zsh1', `${world.cwd}/a`])).toEqual([`${env.TMPPREFIX}1`]);
});

test('the old bash can make a here-document in /var/tmp, and nothing else', ({ world, task }) => {
  const { allows, writable } = wrapped(world, task().id, { access: 'read' });
  const paths = ['sh-thd-123', 'other', 'sh-thd/below'].map((name) => `/private/var/tmp/${name}`);
  expect(writable(paths)).toEqual([paths[0]]);
  expect(allows('file-write-data', '/private/var/tmp')).toBe(true);
});

test.for(['read', 'write'])(
  "under %s, the user's temporary folders are writable, by their real paths",
  (access, { world, task }) => {
    const [temp, cache] = ['T', 'C'].map((name) => join(world.root, 'private/folders', name));
    for (const folder of [temp, cache]) mkdirSync(folder, { recursive: true });
    symlinkSync('private/folders', join(world.root, 'folders'));
    const sharedTemp = ['T/', 'C/'].map((name) => join(world.root, 'folders', name));
    const { writable } = wrapped(world, task().id, { access, sharedTemp });
    expect(writable([`${temp}/a`, `${cache}/a`, join(temp, '../a')])).toEqual([`${temp}/a`, `${cache}/a`]);
  },
);

test('what is protected stays so when it lies in a shared temporary folder', ({ world, task }) => {
  const { id } = task();
  const sharedTemp = [world.root];
  const reader = wrapped(world, id, { access: 'read', sharedTemp });
  const paths = [`${world.root}/a`, `${world.cwd}/a`, `${world.errandHome}/config.yaml`];
  expect(reader.writable(paths)).toEqual([paths[0]]);
  expect(reader.allows('file-read-data', `${world.errandHome}/store.db`)).toBe(false);
  expect(reader.allows('file-write-unlink', world.home)).toBe(false);

  const path = join(world.root, 'worktree');
  mkdirSync(path);
  const inWorktree = wrapped(world, id, { sharedTemp, folder: path, worktree: { path, origin: world.cwd } });
  expect(inWorktree.writable([`${path}/a`, `${world.cwd}/a`])).toEqual([`${path}/a`]);
});

test("an agent's own state is writable only for the process that asks for it", ({ world, task }) => {
  const { id } = task();
  const keychain = world.write(`${world.home}/Library/Keychains/login.keychain-db`, '');
  expect(wrapped(world, id, { alsoWritable: [`${world.home}/Library/Keychains`] }).writable([keychain])).toEqual([
    keychain,
  ]);
  expect(wrapped(world, id).writable([keychain])).toEqual([]);
});

test('no path and no word of the command becomes part of the profile', ({ world, task }) => {
  const folder = join(world.cwd, '")) (allow default');
  mkdirSync(folder);
  const { command, profile, writable } = wrapped(world, task().id, { folder });
  expect(profile).not.toContain(world.root);
  expect(command.slice(-3)).toEqual(['--', '-odd', 'a b']);
  expect(writable([`${folder}/a`, `${world.cwd}/a`])).toEqual([`${folder}/a`]);
});
