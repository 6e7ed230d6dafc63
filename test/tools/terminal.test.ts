import { readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { isAlive } from '../../src/processes/identity.ts';
import { scratchOf } from '../../src/processes/scratch.ts';
import { restOf, test } from './support.ts';

const KEY = 'sk-test-0123456789abcdef';

describe.each(['bash', 'sh'])('in %s', (shell) => {
  const start = (world, open) => {
    if (shell === 'sh') rmSync(join(world.bin, 'bash'));
    return open();
  };

  test('cd and export last, and a sibling sees neither', async ({ world, open }) => {
    const [first, second] = [await start(world, open), await open()];
    await first.sh(`mkdir "it's here" && cd "it's here" && export A=1 && B=2 && greet() { echo hi; }`);
    expect(await first.sh('echo "$PWD $A $B $(greet)"')).toBe(`${world.cwd}/it's here 1 2 hi`);
    expect(await second.sh('echo "$PWD [$A]"')).toBe(`${world.cwd} []`);
  });

  test('no command costs the folder or the variables', async ({ world, open }) => {
    const box = await start(world, open);
    await box.sh(`mkdir sub; cd sub; export KEPT='two\nlines'`);
    const cases = [
      ['echo "open', /Exit code [12]/],
      ['if then fi )', /syntax error/i],
      ['echo $(', /Exit code/],
      ['echo bye; exit 7', /^bye\n\[Exit code 7.\]$/],
      ['set -e; false; echo unreachable', /^\[Exit code 1.\]$/],
      ['set -eux', /No output/],
      ['false; echo on', /^on$/],
      ['echo ${MISSING:?}', /MISSING/],
      ["cat <<'END'\n$HOME 'é' \\n\nEND", /^\$HOME 'é' \\n$/],
      ['cat; read line; echo "[$line]"', /^\[\]$/],
      ['printf no-newline # comment', /^no-newline$/],
      ['echo out > /dev/stdout; echo err | tee /dev/stderr', /^out\nerr\nerr$/],
      ['exec > log 2>&1 9> lock', /No output/],
      ['exec echo replaced', /^replaced$/],
      ['kill -9 $$', /Exit code 137/],
      ['kill -9 0', /The shell died/],
      ["printf 'a\\000\\377\\036\\033[31mb'", /^a\ufffd{3}b$/],
      ['no-such-program', /not found\n\[Exit code 127.\]$/],
    ];
    for (const [command, expected] of cases) {
      expect(await box.sh(command), command).toMatch(expected);
      expect(await box.sh('echo "$PWD $KEPT"'), command).toBe(`${world.cwd}/sub two\nlines`);
    }
  });

  test("a background job's output is in the result, but is not streamed as the command's", async ({ world, open }) => {
    const box = await start(world, open);
    async function run(command) {
      let streamed = '';
      const { text } = await box.call('terminal', { command }, { output: (piece) => (streamed += piece) });
      return { text, streamed };
    }
    const after = (file) => `until [ -e ${file} ]; do sleep 0.02; done`;
    await run(`(${after('first')}; echo job; touch printed; ${after('second')}; echo awaited) &`);
    expect(await run(`touch first; ${after('printed')}; sleep 0.05`)).toEqual({ text: 'job', streamed: '' });
    expect(await run('echo own')).toEqual({ text: 'own', streamed: 'own\n' });
    expect(await run('touch second; wait; sleep 0.05')).toEqual({ text: 'awaited', streamed: 'awaited\n' });
  });

  test('a timeout ends the command and keeps the output so far, the folder and the variables', async ({
    world,
    open,
  }) => {
    const box = await start(world, open);
    await box.sh('mkdir sub; cd sub; export A=1');
    const result = await box.call('terminal', { cmd: 'echo begun; sleep 600; touch late', timeout: '1' });
    expect(result).toMatchObject({ failed: true, text: expect.stringMatching(/^begun\n.*Timed out after 1s/s) });
    expect(isAlive(box.spawned[0])).toBe(false);
    expect(await box.sh('echo "$PWD $A"; ls')).toBe(`${world.cwd}/sub 1`);
  });
});

test('a background job holds up nothing, outlives exit, and is heard from later', async ({ world, open }) => {
  const box = await open();
  await box.sh('(until [ -e go ]; do sleep 0.05; done; echo later; touch done) &');
  await box.sh('exit 1');
  world.write('go', '');
  await expect.poll(() => world.exists('done')).toBe(true);
  expect(await box.sh('echo now')).toBe('later\nnow');
});

test('a command may remove or replace the pipe for its output, and the terminal works without one', async ({
  world,
  open,
}) => {
  const box = await open();
  const folder = join(scratchOf(box.taskId), 'shell');
  expect(await box.sh(`for pipe in ${folder}/output-*; do ln -sf ${world.write('a', 'kept')} $pipe; done`)).toMatch(
    /No output/,
  );
  expect(await box.sh('echo one')).toBe('one');
  expect(world.read('a')).toBe('kept');
  await box.sh(`rm -r ${folder}`);
  expect(await box.sh('echo two')).toBe('two');
});

test("a new shell does not take over the marker by which the last one's processes were found", async ({ open }) => {
  const box = await open();
  const first = await box.sh('echo $ERRAND_MARKER');
  await box.sh('kill -9 0');
  expect(await box.sh('echo $ERRAND_MARKER')).not.toBe(first);
});

test('output is streamed, and an abort ends the command', async ({ open }) => {
  const box = await open();
  const stop = new AbortController();
  const result = await box.call(
    'terminal',
    { command: 'echo first; sleep 600' },
    { signal: stop.signal, output: () => stop.abort() },
  );
  expect(result.text).toMatch(/^first\n.*Stopped/s);
  expect(isAlive(box.spawned[0])).toBe(false);
});

test('the shell starts on first use, takes calls in turn, and ends with the toolbox', async ({ world, open }) => {
  world.write(join(world.home, '.bashrc'), 'echo from-bashrc');
  const box = await open();
  expect(box.spawned).toEqual([]);
  expect(await Promise.all([box.sh('sleep 0.1; echo 1'), box.sh('echo $GIT_PAGER')])).toEqual(['1', 'cat']);
  await box.close();
  expect(box.spawned.map(isAlive)).toEqual([false]);
  expect(await box.sh('true')).toBe('The terminal is closed.');
});

test('long output is cut in the middle, and the rest can be read', async ({ open }) => {
  const box = await open();
  const text = await box.sh('seq 50000');
  expect(text).toMatch(/^1\n2\n.*characters cut.*\n50000$/s);
  expect(text.length).toBeLessThan(31_000);
  expect(await box.text('read_file', { ...restOf(text), offset: 25_000, limit: 2 })).toMatch(
    /^25000\|25000\n25001\|25001\n\[/,
  );
});

test('one endless line is bounded in the result, the stream and the file', async ({ open }) => {
  const box = await open();
  let streamed = 0;
  const { text } = await box.call(
    'terminal',
    { command: "head -c 40000000 /dev/zero | tr '\\0' x; echo END" },
    { output: (piece) => (streamed += piece.length) },
  );
  expect(text).toMatch(/The first 16000000 characters are saved.*xEND$/s);
  expect(streamed).toBeLessThan(300_000);
  expect(statSync(restOf(text).path).size).toBe(16_000_000);
});

test('a key reaches neither the shell, the result, the stream nor a file; an allowed one is seen', async ({
  world,
  open,
}) => {
  const env = { OPENAI_API_KEY: KEY, LLM: 'model-0123456789', NPM_TOKEN: 'npm-0123456789' };
  const box = await open({ env, agent: { api_key_env: 'LLM' }, settings: { env_allow: ['NPM_*'] } });
  expect(await box.sh('echo "[$OPENAI_API_KEY$LLM] $NPM_TOKEN"')).toBe('[] npm-0123456789');
  expect(readFileSync(join(scratchOf(box.taskId), 'shell/state'), 'utf8')).not.toContain('npm-0123456789');

  world.write('key', KEY);
  let streamed = '';
  const { text } = await box.call(
    'terminal',
    { command: 'head -c 9 key; sleep 0.1; tail -c +10 key; seq 20000; cat key' },
    { output: (piece) => (streamed += piece) },
  );
  for (const seen of [text, streamed, readFileSync(restOf(text).path, 'utf8')]) {
    expect(seen).toMatch(/^\[redacted\]1\n/);
    expect(seen).not.toContain('sk-test');
  }
});
