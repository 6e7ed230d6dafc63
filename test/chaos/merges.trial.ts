import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { test } from '../support/test.ts';
import { seeded } from './random.ts';

const FILES = Array.from({ length: 3000 }, (_, index) => `folder-${index % 30}/file-${index}`);
const KILLS = Number(process.env.MERGE_KILLS ?? 12);
const START = 'start\n2\n3\n4\n5\n';
const TASK = `node -e 'for (const file of fs.readdirSync(".", { recursive: true }).filter((name) => /file-/.test(name)))
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/.*/, process.argv[1]))'`;

/** A checkout in which every file has an uncommitted edit, and a task that changes the first line of every file. */
async function arrange(world, model) {
  world.repository(Object.fromEntries(FILES.map((file) => [file, START])));
  await model(({ turn, prompt }) => (turn === 0 ? { shell: `${TASK} ${/task-\d+/.exec(prompt)}` } : 'Done.'));
  const edits = new Map(FILES.map((file) => [file, []]));
  const read = (file) => (existsSync(join(world.cwd, file)) ? readFileSync(join(world.cwd, file), 'utf8') : '');
  let count = 0;
  const user = {
    edit(files) {
      const line = `mine-${++count}\n`;
      for (const file of files) {
        appendFileSync(join(world.cwd, file), line);
        edits.get(file).push(line);
      }
    },
    lostEdits: () => FILES.flatMap((file) => edits.get(file).filter((line) => !read(file).includes(line))).length,
    filesMerged: (mark) => FILES.filter((file) => read(file).startsWith(`${mark}\n`)).length,
    async delegate() {
      const mark = `task-${++count}`;
      const { json } = await world.errand(['delegate', mark, '--worktree', '--json']);
      user.edit(FILES);
      return { mark, id: json.results[0].task_id };
    },
  };
  return user;
}

/** Resolves once a merge has begun to replace files, which takes a small part of its time. */
async function untilSwapping(world, merge) {
  const git = join(world.cwd, '.git');
  const hasBegun = () => readdirSync(git).some((name) => existsSync(join(git, name, 'old')));
  while (merge.child.exitCode === null && !hasBegun()) await sleep(1);
}

test('merges that are killed at random moments lose no edit, and end up whole or absent', async ({ world, model }) => {
  const random = seeded(Number(process.env.CHAOS_SEED ?? 1));
  const user = await arrange(world, model);
  let task = await user.delegate();
  const started = performance.now();
  await world.errand(['merge', task.id]);
  const mergeMs = performance.now() - started;
  const counts = { kills: 0, caughtHalfWay: 0, finished: 0, undone: 0, partial: 0, editsLost: 0 };

  for (task = await user.delegate(); counts.kills < KILLS; counts.kills++) {
    const merge = world.start(['merge', task.id]);
    if (counts.kills % 3 === 0) await sleep(random.below(mergeMs));
    else await untilSwapping(world, merge).then(() => sleep(random.below(60)));
    merge.child.kill(random.pick(['SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGINT']));
    await merge.done;
    if (user.filesMerged(task.mark) % FILES.length > 0) counts.caughtHalfWay++;
    // Sometimes the user works on, and sometimes the command that mends it all is killed too.
    if (random.below(3) === 0) user.edit([random.pick(FILES), random.pick(FILES)]);
    if (random.below(3) === 0) {
      const mender = world.start(['ps']);
      await sleep(random.below(400));
      mender.child.kill('SIGKILL');
      await mender.done;
    }

    await world.errand(['ps']);
    const merged = user.filesMerged(task.mark);
    counts[{ 0: 'undone', [FILES.length]: 'finished' }[merged] ?? 'partial']++;
    counts.editsLost = Math.max(counts.editsLost, user.lostEdits());
    if (merged > 0) task = await user.delegate();
  }
  console.log(`Merges of ${FILES.length} files: ${JSON.stringify(counts)}`);
  expect(counts).toMatchObject({ editsLost: 0, partial: 0 });
  expect(counts.caughtHalfWay).toBeGreaterThan(0);

  // The count can rise.
  writeFileSync(join(world.cwd, FILES[0]), START);
  expect(user.lostEdits()).toBeGreaterThan(0);
}, 900_000);

test('a merge on a disk that fills up changes nothing, and works once there is room', async ({ world, model }) => {
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=120m', 'tmpfs', world.cwd]);
  try {
    const user = await arrange(world, model);
    const { id, mark } = await user.delegate();
    const filler = join(world.cwd, '.git/filler');
    let refusals = 0;
    // With ever more room, the disk fills at ever later steps.
    for (let room = 0; ; room += 4 << 20) {
      const { bavail, bsize } = statfsSync(world.cwd);
      writeFileSync(filler, Buffer.alloc(Math.max(0, bavail * bsize - room)));
      const { code, stderr } = await world.errand(['merge', id]);
      rmSync(filler);
      expect([user.filesMerged(mark), user.lostEdits()], stderr).toEqual([code === 0 ? FILES.length : 0, 0]);
      if (code === 0) break;
      expect(stderr).toMatch(/Nothing was merged.*the disk is full/);
      refusals++;
    }
    console.log(`A full disk refused the merge ${refusals} times, with no file changed.`);
    expect(refusals).toBeGreaterThan(2);
  } finally {
    execFileSync('umount', ['--lazy', world.cwd]);
  }
});
