import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { query } from '../support/inspect.ts';
import { test } from '../support/test.ts';
import { detach, outcomes, scriptAgents, until } from './support.ts';

const KEY = 'sk-Zq81xLw4Tn0Rb7Yc2Vm9Hd5Kf3Gs6Jp';
/** Any twelve characters of it in a row. */
const PIECE = new RegExp(Array.from({ length: KEY.length - 11 }, (_, at) => KEY.slice(at, at + 12)).join('|'));

/** Reads errand's files byte by byte, so deleted rows and the write-ahead log count too. */
async function expectNoKey(world, ids) {
  const files = readdirSync(world.errandHome, { recursive: true, withFileTypes: true }).filter((file) => file.isFile());
  const paths = files.map((file) => join(file.parentPath, file.name));
  expect(paths.filter((path) => PIECE.test(readFileSync(path, 'latin1')))).toEqual([]);
  const printed = await Promise.all(
    ids.flatMap((id) =>
      [
        ['show', id],
        ['logs', id],
      ].map((args) => world.errand(args)),
    ),
  );
  expect(JSON.stringify(printed)).not.toMatch(PIECE);
}

test('a key that an agent prints is hidden: whole, split between writes, or where the text is cut', async ({
  world,
}) => {
  world.env.GATEWAY = KEY;
  const pad = (length) => `printf %${length}s | tr ' ' .`;
  scriptAgents(
    world,
    {
      split: `printf 'It is %.17s' "$GATEWAY"; ${until('go')}; echo "\${GATEWAY#?????????????????}"`,
      dies: 'echo "bad key $GATEWAY" >&2; exit 1',
      breaks: `printf 'It is %.25s' "$GATEWAY"; exit 1`,
      floods: `${pad(199_980)}; yes "$GATEWAY" | head -c 13000000; yes "$GATEWAY" | head -c 100000 >&2; exit 1`,
    },
    { api_key_env: 'GATEWAY' },
  );
  const agents = ['split', 'dies', 'breaks', 'floods'];
  const { batch, tasks } = await detach(
    world,
    agents.map((agent) => ({ goal: 'Work', agent })),
  );
  const sql = "SELECT 1 FROM events WHERE task_seq = 1 AND instr(event, 'It is')";
  await expect.poll(() => query(world, sql)).toHaveLength(1);
  world.write('go', '');

  expect(await outcomes(world, batch)).toMatchObject([
    { summary: 'It is [redacted]' },
    { error: expect.stringContaining('bad key [redacted]') },
    { summary: 'It is [redacted]' },
    { exit_reason: 'agent_died' },
  ]);
  await expectNoKey(world, tasks);
});

test('a key that a model or a caller repeats is hidden, and is on no command line', async ({ world, model }) => {
  world.env.ERRAND_API_KEY = KEY;
  world.write('.env', `ERRAND_API_KEY=${KEY}\n`);
  const answer = gate({ text: [...`{"${KEY}": "${KEY}"}`] });
  const server = await model({
    Repeat: [{ think: [...KEY], shell: `cat .env; ps -eww -o args > commands; echo ${KEY}` }, answer],
    Fail: [{ status: 401, error: `Incorrect key: ${KEY}` }],
  });
  const { batch, tasks } = await detach(world, [
    { goal: `Repeat ${KEY}`, context: KEY, output_schema: { type: 'object', description: KEY }, access: 'full' },
    { goal: 'Fail', name: KEY },
  ]);
  await answer.reached;
  answer.open();

  expect(await outcomes(world, batch)).toMatchObject([
    { status: 'completed', output: { '[redacted]': '[redacted]' } },
    { exit_reason: 'provider_error', error: expect.stringContaining('[redacted]') },
  ]);
  expect(server.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  expect(world.read('commands')).toContain(world.errandHome);
  expect(world.read('commands')).not.toMatch(PIECE);
  await expectNoKey(world, tasks);
});

test("a key with an innocent name reaches neither a check, a set-up nor another task's commands", async ({
  world,
  model,
}) => {
  Object.assign(world.env, { GATEWAY: KEY, ORDINARY: 'visible' });
  world.repository();
  const spy = (name) => `env > ${world.root}/${name}`;
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ worktree_setup: spy('set-up') }));
  await model({ Sibling: [{ shell: spy('sibling') }, 'Done.'], Owner: [{ shell: spy('terminal') }, 'Done.'] });
  const { batch } = await detach(world, {
    tasks: [{ goal: 'Sibling' }, { goal: 'Owner', api_key_env: 'GATEWAY', worktree: true, verify: spy('verify') }],
    access: 'full',
    concurrency: 1,
  });

  expect(await outcomes(world, batch)).toMatchObject([{ status: 'completed' }, { status: 'completed' }]);
  const seen = ['set-up', 'verify', 'terminal', 'sibling'].map((name) => [name, world.read(join(world.root, name))]);
  expect(seen.filter(([, env]) => !env.includes('ORDINARY=visible') || env.includes(KEY))).toEqual([]);
});

test("an agent's escape sequences reach no terminal, and JSON keeps them as data", async ({ world, model }) => {
  const evil = 'a\x1b[2Jb\x1b]52;c;ZXZpbA==\x07c\x1bPq\x1b\\\x9b6n\r\x08\u202ed';
  await model([
    { think: evil, text: evil, tool: 'write_file', args: { path: evil, content: evil } },
    { shell: `cat ./a*; # ${evil}` },
    `Did: ${evil}\nBLOCKED: ${evil}`,
  ]);

  const started = await world.errand(['delegate', evil]);
  const [{ id }] = query(world, 'SELECT id FROM tasks');
  const commands = [
    ['show', id],
    ['logs', id],
    ['ps', '--all'],
    ['show', evil],
  ];
  const printed = await Promise.all(
    commands.flatMap((args) => [args, [...args, '--json']]).map((args) => world.errand(args)),
  );

  for (const { stdout, stderr } of [started, ...printed]) {
    expect(stdout + stderr).not.toBe('');
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect(printed[1].json.results[0].summary).toContain(evil);
});
