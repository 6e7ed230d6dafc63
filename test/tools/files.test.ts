import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { pageOf } from '../../src/tools/files/read-file.ts';
import { test } from './support.ts';

const KEY = 'sk-test-0123456789abcdef';
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const SAVED_AS = {
  'UTF-8': (text) => Buffer.from(text),
  'UTF-8 with a BOM': (text) => Buffer.from(`\ufeff${text}`),
  CRLF: (text) => Buffer.from(text.replaceAll('\n', '\r\n')),
  'UTF-16LE': (text) => utf16(text.replaceAll('\n', '\r\n')),
  'UTF-16BE': (text) => utf16(text).swap16(),
  'Latin-1': (text) => Buffer.from(text, 'latin1'),
};

test.for(Object.keys(SAVED_AS))(
  'a file in %s reads like a clean one and keeps its form',
  async (form, { world, open }) => {
    const path = world.write('a.txt', SAVED_AS[form]('café\none\ntwo\n'));
    chmodSync(path, 0o775);
    const box = await open();
    expect(await box.text('read_file', { path })).toBe('1|café\n2|one\n3|two');
    const result = await box.call('edit_file', { path: 'a.txt', old_string: 'one\ntwo', new_string: '$&\nà\n3' });
    expect(result).toEqual({ text: 'Edited a.txt at line 2.', paths: [path] });
    expect(readFileSync(path)).toEqual(SAVED_AS[form]('café\n$&\nà\n3\n'));
    expect(statSync(path).mode & 0o777).toBe(0o775);
  },
);

describe('read_file', () => {
  test('pages by lines, and within a line that is longer than a page', async ({ world, open }) => {
    world.write('a', `1\n2\n3\n${'x'.repeat(2500)}END\n`);
    const box = await open({ agent: { context_window: 2000 } });
    const read = (args) => box.text('read_file', { path: 'a', ...args });
    expect(await read({ offset: 2, limit: 1 })).toBe('2|2\n[The file goes on. Continue with offset 3.]');
    expect(await read({})).toBe('1|1\n2|2\n3|3\n[The file goes on. Continue with offset 4.]');
    expect(await read({ offset: 4 })).toMatch(/^4\|x{2000}\n.*offset 4 and column 2001/);
    expect(await read({ offset: 4, column: 2001 })).toBe(`4|${'x'.repeat(500)}END`);
    expect(await read({ offset: 9 })).toBe('[The file ends before that.]');
  });

  test('the line numbers count towards the size of a page', async ({ world, open }) => {
    world.write('a', '\n'.repeat(5000));
    const box = await open({ agent: { context_window: 2000 } });
    const page = await box.text('read_file', { path: 'a' });
    const [, last, next] = /(\d+)\|\n\[.*offset (\d+)\.\]$/.exec(page);
    expect(Number(next)).toBe(Number(last) + 1);
    expect(page.length).toBeLessThan(2100);
  });

  test('the pages of any text add up to that text', async () => {
    const pieces = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '\n', '😀') }));
    const most = fc.record({ lines: fc.integer({ min: 1, max: 9 }), characters: fc.integer({ min: 2, max: 20 }) });
    const property = fc.asyncProperty(pieces, most, async (pieces, most) => {
      let whole = '';
      for (let start = { line: 1, column: 1 }; start; ) {
        const page = await pageOf(pieces, start, most);
        expect(page.text.length).toBeLessThanOrEqual(most.characters);
        whole += page.text;
        start = page.next;
      }
      expect(whole).toBe(pieces.join(''));
    });
    await fc.assert(property, { seed: 1 });
  });

  test('says what a path is when it is no text file', async ({ world, open }) => {
    world.write('src/handlers.py', '');
    world.write('image', Buffer.from([137, 80, 0, 0]));
    execFileSync('mkfifo', [join(world.cwd, 'pipe')]);
    const box = await open();
    const read = (path) => box.text('read_file', { path });
    expect(await read('.')).toBe('image\npipe\nsrc/');
    expect(await read('src/handlers.py')).toBe('[The file is empty.]');
    expect(await read('image')).toBe('This is a binary file of 4 bytes, not text.');
    expect(await read('pipe')).toContain('a pipe, socket or device');
    expect(await read('/dev/zero')).toContain('a pipe, socket or device');
    expect(await box.text('write_file', { path: 'pipe', content: 'x' })).toContain('a pipe, socket or device');
    expect(await read('api/Handler.py')).toBe('api/Handler.py does not exist. Did you mean src/handlers.py?');
    expect(await read('nothing-alike')).toContain('no file with a similar name');
    expect(await read('/nothing-alike')).toContain(`Relative paths start at ${world.cwd}`);
  });
});

describe('write_file and edit_file', () => {
  test('write_file makes folders, may empty a file, and writes through a link', async ({ world, open }) => {
    const box = await open();
    const real = join(world.cwd, 'a/b/c.txt');
    expect((await box.call('write_file', { path: 'a/b/c.txt', content: 'é' })).paths).toEqual([real]);
    expect(world.read(real)).toBe('é');
    symlinkSync(real, join(world.cwd, 'link'));
    expect((await box.call('write_file', { path: 'link', content: '' })).paths).toEqual([real]);
    expect([world.read(real), readlinkSync(join(world.cwd, 'link'))]).toEqual(['', real]);
  });

  test('an edit that fails changes nothing and says how to mend it', async ({ world, open }) => {
    const source = 'if (a) {\n\treturn 1;\n}\nif (b) {\n\treturn 1;\n}\n';
    world.write('a.js', source);
    world.write('old.txt', Buffer.from('café', 'latin1'));
    const box = await open();
    const edit = (old_string, more) => box.text('edit_file', { path: 'a.js', old_string, new_string: '→', ...more });
    expect(await edit('return 1')).toMatch(/2 times:\n2\|\treturn 1;\n5\|\treturn 1;\n.*replace_all/);
    expect(await edit('turn')).not.toContain('replace_all');
    expect(await edit('if (b) {\n  return 1;')).toContain('3|}\n4|if (b) {\n5|\treturn 1;\n6|}');
    expect(await edit('somewhere else')).toContain('from the file:\n1|if (a) {\n2|\treturn 1;');
    world.write('long.js', source.repeat(50));
    expect(await edit('somewhere else', { path: 'long.js' })).toContain('Read the file again');
    expect(await edit('caf', { path: 'old.txt' })).toContain('its encoding cannot hold');
    expect(world.read('a.js')).toBe(source);
    expect(await edit('\n\treturn 1;\n', { replace_all: 'true' })).toBe('Edited a.js in 2 places.');
    expect(world.read('a.js')).toBe('if (a) {→}\nif (b) {→}\n');
  });

  test('a failed edit shows the nearest line even if no line matches', async ({ world, open }) => {
    const lines = Array.from({ length: 40 }, (_, index) => `setting_${index} = on`);
    world.write('a.ini', lines.with(19, 'retries = 3').join('\r\n'));
    const box = await open();
    const text = await box.text('edit_file', { path: 'a.ini', old_string: 'retry: 3', new_string: 'retry: 5' });
    expect(text.split('\n').slice(1)).toEqual([
      '18|setting_17 = on',
      '19|setting_18 = on',
      '20|retries = 3',
      '21|setting_20 = on',
      '22|setting_21 = on',
    ]);
  });

  test('line numbers that were copied from read_file stay out of the file', async ({ world, open }) => {
    world.write('a', 'one\ntwo\nthree\n');
    world.write('table', '1|one\n2|two\n');
    const box = await open();
    await box.call('edit_file', { path: 'a', old_string: '2|two\n3|three', new_string: '2|2\n3|3' });
    await box.call('edit_file', { path: 'table', old_string: '2|two', new_string: '2|zwei' });
    expect(await box.text('edit_file', { path: 'table', old_string: '7|one', new_string: '' })).toContain('not in');
    expect([world.read('a'), world.read('table')]).toEqual(['one\n2\n3\n', '1|one\n2|zwei\n']);
    expect(await box.text('write_file', { path: 'a', content: '1|one\n2|2\n3|4\n' })).toContain('line numbers');
    await box.call('write_file', { path: 'table', content: '1|eins\n2|zwei\n' });
    expect([world.read('a'), world.read('table')]).toEqual(['one\n2\n3\n', '1|eins\n2|zwei\n']);
  });

  test('edits of one file by several tasks at once all last', async ({ world, open }) => {
    const numbers = Array.from({ length: 20 }, (_, index) => index);
    world.write('a', numbers.map((number) => `<${number}>`).join(''));
    const boxes = [await open(), await open()];
    await Promise.all(numbers.map((n) => boxes[n % 2].call('edit_file', { path: 'a', old: `<${n}>`, new: `${n},` })));
    expect(world.read('a')).toBe(`${numbers},`);
  });
});

test('a key in a file is hidden, even where a page or line is cut, and is not overwritten', async ({ world, open }) => {
  world.write('.env', `KEY=${KEY}\n`);
  world.write('long', `${'x'.repeat(285)}${KEY}${'x'.repeat(1690)}${KEY}`);
  const box = await open({
    env: { MODEL_PASSCODE: KEY },
    agent: { api_key_env: 'MODEL_PASSCODE', context_window: 2000 },
  });
  expect(await box.text('read_file', { path: '.env' })).toBe('1|KEY=[redacted]');
  expect(await box.text('read_file', { path: 'long' })).not.toContain('sk-');
  expect(await box.text('search_files', { pattern: 'x' })).toMatch(/^long:1:x+\[redacted\]x+…$/);
  expect(await box.text('write_file', { path: '.env', content: 'KEY=[redacted]\nA=1' })).toContain('edit_file');
  expect(world.read('.env')).toContain(KEY);
});

test('search_files finds text and names', async ({ world, open }) => {
  world.repository({ 'src/a.ts': 'one\r\nsum(1)\r\n', 'b.md': 'Sum --flag', '.gitignore': 'out', '.ci/run': 'sum' });
  world.write('out/c.ts', 'sum');
  world.write('many.txt', 'row\n'.repeat(5000));
  const box = await open();
  const search = (args) => box.text('search_files', args);
  expect(await search({ pattern: 'sum' })).toBe('.ci/run:1:sum\nb.md:1:Sum --flag\nsrc/a.ts-1-one\nsrc/a.ts:2:sum(1)');
  expect(await search({ pattern: 'one$', glob: 'src/*.ts' })).toBe('src/a.ts:1:one\nsrc/a.ts-2-sum(1)');
  expect(await search({ pattern: '--flag', path: 'b.md' })).toBe('b.md:1:Sum --flag');
  expect(await search({ pattern: 'sum(' })).toMatch(/plain text.\]\n.*\nsrc\/a.ts:2:sum\(1\)$/);
  expect(await search({ glob: '*.ts' })).toBe('src/a.ts');
  expect(await search({ path: 'src/**/*.ts' })).toBe('src/a.ts');
  expect(await search({ pattern: 'sum', path: '*.md' })).toBe('b.md:1:Sum --flag');
  expect(await search({ pattern: '*.md' })).toBe('b.md');
  expect(await search({ pattern: 'absent' })).toBe('No matches.');
  expect(await search({ pattern: 'row' })).toMatch(/many.txt:200:row\n\[There are more/);
  expect(await box.call('search_files', { glob: '[' })).toMatchObject({ failed: true });
});

test('search_files shows two lines around each match, unless there are many matches', async ({ world, open }) => {
  world.write('a', 'a\nb\nc\nfew\nd\ne\nf\n');
  world.write('b', 'many\nother\n'.repeat(21));
  const box = await open();
  expect(await box.text('search_files', { pattern: 'few' })).toBe('a-2-b\na-3-c\na:4:few\na-5-d\na-6-e');
  expect((await box.text('search_files', { pattern: 'many' })).split('\n')).toHaveLength(21);
});

test('write_file does not bring back a deleted project', async ({ world, open }) => {
  const box = await open();
  await box.call('write_file', { path: 'a', content: '' });
  rmSync(world.cwd, { recursive: true });
  expect(await box.text('write_file', { path: 'b', content: '' })).toContain('no longer exists');
  expect(world.exists(world.cwd)).toBe(false);
});

test('an edit that is repeated is told that it may be done already', async ({ world, open }) => {
  world.write('a.ini', 'host = a\nport = 1\n');
  const box = await open();
  const edit = (old_string, new_string) => box.text('edit_file', { path: 'a.ini', old_string, new_string });
  await edit('port = 1', 'port = 2');
  expect(await edit('port = 1', 'port = 2')).toContain('at line 2, so this edit may be done already');
  for (const text of ['port = 3', '=', '']) expect(await edit('port = 1', text)).not.toContain('already');
});
