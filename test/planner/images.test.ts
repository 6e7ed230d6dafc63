import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readDelegateCall } from '../../src/config/requests.ts';
import { removeScratch, tempOf } from '../../src/processes/scratch.ts';
import { png } from '../support/images.ts';
import { refusal, SERVER, test } from './desk.ts';

const BUILTIN = { model: 'small', base_url: SERVER };
const namesOf = ({ images }) => images?.map(({ name }) => name);

test('a picture is copied, and its type comes from its content', async ({ desk, world }) => {
  const picture = png();
  const name = 'Screenshot, 9.41\u202fAM.jpg';
  world.write(join(world.home, name), picture);
  world.write('sub/keep', '');
  world.write('here.png', png());

  const { images } = await desk.delegate({ cwd: 'sub', images: [`~/${name}`, 'here.png'] });
  expect(images).toMatchObject([{ name, mediaType: 'image/png' }, { name: 'here.png' }]);
  expect(readFileSync(join(world.errandHome, 'images', images[0].digest))).toEqual(picture);
});

test("a batch's pictures come before each task's own, a resume adds to them, and a child gets none", async ({
  desk,
  world,
}) => {
  for (const name of ['all.png', 'own.png', 'more.png']) world.write(name, png());
  const request = readDelegateCall({ images: '["all.png"]', tasks: [{ goal: 'A', images: 'own.png' }, { goal: 'B' }] });
  const { tasks } = await desk.batch({ ...request, max_depth: 2 });
  expect(tasks.map(namesOf)).toEqual([['all.png', 'own.png'], ['all.png']]);
  expect(namesOf(await desk.resume(tasks[1], { images: 'more.png' }))).toEqual(['all.png', 'more.png']);
  expect((await desk.resume(tasks[1])).images).toEqual(tasks[1].images);
  expect(namesOf(await desk.delegate({}, desk.as(tasks[0])))).toBeUndefined();
});

test('a file that is no usable picture is refused', async ({ desk, world }) => {
  world.write('notes.png', 'The password is hunter2');
  world.write('empty.png', '');
  world.write('half.png', png().subarray(0, 500));
  world.write('drawing.png', '<svg xmlns="http://www.w3.org/2000/svg" width="4" height="4"></svg>');
  for (const name of ['big.png', 'big2.png']) world.write(name, Buffer.concat([png(), Buffer.alloc(11 << 20)]));
  execFileSync('mkfifo', [join(world.cwd, 'pipe')]);
  const cases = [
    ['missing.png', 'invalid_input', 'missing.png: there is no such file.'],
    ['.', 'invalid_input', 'it is a folder, not a file.'],
    ['pipe', 'invalid_input', 'it is a pipe'],
    ['notes.png', 'invalid_input', 'notes.png is not an image'],
    ['empty.png', 'invalid_input', 'empty.png is not an image'],
    ['half.png', 'invalid_input', 'half.png is incomplete'],
    ['drawing.png', 'invalid_input', 'is in the format SVG'],
    [['big.png', 'big2.png'], 'limit_exceeded', 'big2.png, this is over the limit of 20 MB'],
    [Array.from({ length: 21 }, (_, index) => `${index}.png`), 'limit_exceeded', '21 images'],
  ];
  for (const [images, code, words] of cases) {
    await expect(desk.delegate({ images })).rejects.toMatchObject(refusal(code, words));
  }
});

test('an agent attaches only what it could read itself', async ({ desk, world }) => {
  const hidden = world.write(join(world.errandHome, 'private.png'), png());
  symlinkSync(hidden, join(world.cwd, 'link.png'));
  const task = desk.as(await desk.run());
  for (const caller of [desk.agent, task]) {
    for (const images of [hidden, 'link.png', join(world.errandHome, 'missing.png')]) {
      const denied = refusal('access_denied', "errand's own folder");
      await expect(desk.delegate({ images }, caller)).rejects.toMatchObject(denied);
    }
  }
  for (const caller of [desk.user, desk.as(await desk.run({ access: 'full' }))]) {
    expect(namesOf(await desk.delegate({ images: 'link.png' }, caller))).toEqual(['link.png']);
  }
});

test("a path under /tmp means the calling task's own /tmp", async ({ desk, world }) => {
  const id = crypto.randomUUID();
  world.onDestroy(() => removeScratch(id));
  world.write(join(tempOf(id), `${id}.png`), png());
  const spec = await desk.run();
  const images = `/tmp/${id}.png`;
  expect(namesOf(await desk.delegate({ images }, desk.as(spec, { task: { id, spec } })))).toEqual([`${id}.png`]);
  await expect(desk.delegate({ images }, desk.as(spec))).rejects.toMatchObject(refusal('invalid_input', 'no such'));
});

test('an agent that cannot be given pictures is refused, or left out as a fallback', async ({ desk, world }) => {
  desk.install('script', 'codex');
  desk.config({ agents: { builtin: { ...BUILTIN, fallback: ['script', 'codex'] }, script: { command: ['script'] } } });
  const images = world.write('a.png', png());
  const blind = refusal('unsupported', 'script is a plain command');
  await expect(desk.delegate({ images, agent: 'script' })).rejects.toMatchObject(blind);

  const spec = await desk.delegate({ images, agent: 'builtin' });
  expect(spec.fallbacks.map(({ name }) => name)).toEqual(['codex']);
  expect(spec.warnings).toEqual([expect.stringContaining('The fallback script cannot take this task over')]);
  await expect(desk.resume(spec, { agent: 'script' })).rejects.toMatchObject(blind);
});

test('pictures are not sent to another machine', async ({ desk, world }) => {
  desk.config({ cluster: { address: '127.0.0.1:1' }, agents: { far: { pool: 'gpu', project: 'Shop' } } });
  desk.workers = [{ name: 'box', present: true, pools: ['gpu'], projects: [{ name: 'Shop', agents: [] }] }];
  await expect(desk.delegate({ agent: 'far', images: world.write('a.png', png()) })).rejects.toMatchObject(
    refusal('unsupported', 'far is on another machine'),
  );
});
