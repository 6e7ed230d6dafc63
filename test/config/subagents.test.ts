import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { projectSubagentFiles, userSubagentFiles } from '../../src/config/subagents/find.ts';
import { test } from '../support/test.ts';

const markdown = (frontMatter) => `---\n${frontMatter}\n---\n\nCheck the sums.\n`;
const names = (files) => files.map(({ name }) => name);

async function read(world, path, content) {
  const written = world.write(path, content);
  return (await projectSubagentFiles([world.cwd])).find((file) => file.path === written);
}

test("each program's file gives a name, a description, instructions, a model and an effort", async ({ world }) => {
  const rest = { description: 'Audits', instructions: 'Check the sums.' };
  world.write('.claude/agents/team/a.md', markdown('name: one\ndescription: Audits\nmodel: opus\neffort: xhigh'));
  world.write(
    '.codex/agents/b.toml',
    'name = "two"\ndescription = "Audits"\nmodel = "gpt-5"\nmodel_reasoning_effort = "minimal"\ndeveloper_instructions = "Check the sums."',
  );
  world.write('.gemini/agents/c.md', markdown('name: three\ndescription: Audits\nmodel: inherit'));
  world.write('.opencode/agent/team/four.md', markdown('description: Audits\nmodel: openai/gpt-5#high'));
  for (const other of ['.claude/agents/README.md', '.gemini/agents/_draft.md', '.gemini/agents/old/d.md']) {
    world.write(other, markdown('name: other'));
  }
  expect(await projectSubagentFiles([world.cwd])).toMatchObject([
    { name: 'one', model: 'opus', effort: 'max', ...rest },
    { name: 'two', model: 'gpt-5', effort: 'low', ...rest },
    { name: 'three', model: undefined, effort: undefined, ...rest },
    { name: 'team/four', model: 'openai/gpt-5', effort: 'high', ...rest },
  ]);
});

test("the user's files are where each program's variable says, or else under HOME", async ({ world }) => {
  const at = (path) => join(world.root, path);
  const files = {
    claude: ['h/.claude/agents/a.md', 'c/agents/b.md'],
    gemini: ['h/.gemini/agents/c.md', 'g/.gemini/agents/d.md'],
    opencode: ['h/.config/opencode/agent/e.md', 'x/opencode/agents/f.md', 'o/agents/g.md'],
  };
  for (const path of Object.values(files).flat()) world.write(at(path), markdown('description: Audits'));
  for (const path of ['h/.codex/agents/h.toml', 'k/agents/i.toml']) world.write(at(path), 'description = "Audits"');
  const moved = { CLAUDE_CONFIG_DIR: at('c'), CODEX_HOME: at('k'), GEMINI_CLI_HOME: at('g') };
  const openCode = { XDG_CONFIG_HOME: at('x'), OPENCODE_CONFIG_DIR: at('o') };
  expect(names(await userSubagentFiles({ HOME: at('h') }))).toEqual(['a', 'h', 'c', 'e']);
  expect(names(await userSubagentFiles({ HOME: at('h'), ...moved, ...openCode }))).toEqual(['b', 'i', 'd', 'g', 'f']);
});

test('tools that only read are told from those that can write', async ({ world }) => {
  const onlyRead = [
    'tools: Read, Grep, Glob',
    'tools: Read Grep WebFetch mcp__docs__search',
    'tools: []',
    'tools:\n  - read_file\n  - grep_search',
    'allowed-tools: Read',
    'disallowedTools: Write, Edit',
    'tools: Read, Bash\ndisallowedTools: [Bash]',
    'permissionMode: plan',
    'tools: { write: false, edit: false }',
    'tools: { "*": false, read: true }',
    'permission:\n  edit: deny\n  bash: { "*": ask, "git diff*": allow }',
    'permissions:\n  - { action: edit, resource: "*", effect: deny }',
  ];
  const mayWrite = [
    'color: red',
    'tools:',
    'tools: *',
    'tools: Read, Bash',
    'tools: Read, Bash(git commit:*)',
    'tools: Read, Edit',
    'tools: Read, Agent(coder, tester)',
    'tools: [read_file, replace]',
    'disallowedTools: Write',
    'disallowedTools: Write, Edit(*.lock)',
    'tools: { write: true, edit: false }',
    'permission: { edit: deny, bash: allow }',
    'permission: { edit: { "*.env": deny } }',
    'permission: { edit: { "*": deny, "docs/*": allow } }',
    'permission: { edit: ask }',
  ];
  const all = [...onlyRead, ...mayWrite];
  for (const [index, lines] of all.entries()) world.write(`.claude/agents/${index}.md`, markdown(lines));
  const files = await projectSubagentFiles([world.cwd]);
  expect(Object.fromEntries(files.map(({ name, readOnly }) => [all[name], readOnly]))).toEqual(
    Object.fromEntries(all.map((lines) => [lines, onlyRead.includes(lines)])),
  );
});

test('front matter that is not valid YAML reads as its author meant it', async ({ world }) => {
  const description =
    'Use it when: sums differ, as in #12. Examples:\n\n<example>\nuser: "Why?"\nmodel: it\n</example>';
  const text = markdown(`name: audit\ndescription: ${description}\nhint: [a] [b]\ntools:\n  - Read\nmodel: haiku`);
  const expected = { name: 'audit', description, model: 'haiku', readOnly: true, instructions: 'Check the sums.' };
  expect(await read(world, '.claude/agents/a.md', text)).toMatchObject(expected);
  const fromWindows = Buffer.from(`\ufeff\n${text}`.replaceAll('\n', '\r\n'), 'utf16le');
  expect(await read(world, '.claude/agents/b.md', fromWindows)).toMatchObject(expected);
  const indented = markdown('description:\n  Use when: sums differ');
  expect(await read(world, '.claude/agents/d.md', indented)).toMatchObject({ description: 'Use when: sums differ' });
  const unclosed = markdown('description: See: <example>\ntools: Read');
  expect(await read(world, '.claude/agents/c.md', unclosed)).toMatchObject({ readOnly: true });
});

test('a file that gives no agent keeps its name, with the file and the cause', async ({ world }) => {
  const cases = [
    ['.claude/agents/a.md', 'Only prose.', ', line 1: there is no front matter'],
    ['.claude/agents/b.md', '---\ndescription: Audits\n', ', line 1: the front matter has no closing'],
    ['.claude/agents/c.md', markdown('color: red\ntools: [Read'), ', line 3: the value of tools is not valid'],
    ['.claude/agents/d.md', markdown('tools: Read\ntools: Edit'), ', line 3: the key "tools" appears twice'],
    ['.claude/agents/e.md', markdown('description: Audits\n  tools: Read'), ', line 3: this key is indented'],
    ['.claude/agents/f.md', markdown('model: [a, b]'), ', line 2: model must be text'],
    ['.codex/agents/g.toml', '\nname = audit', ', line 2: '],
    ['.codex/agents/h.toml', '', ' has neither a description nor instructions'],
    ['.gemini/agents/i.md', markdown('kind: remote'), ' describes a remote agent'],
    ['.opencode/agents/j.md', markdown('mode: primary'), ' describes a primary agent'],
    ['.opencode/agents/k.md', markdown('disable: true'), ' is disabled'],
  ];
  for (const [path, content, cause] of cases) {
    expect((await read(world, path, content)).problem).toContain(join(world.cwd, path) + cause);
  }
  expect(names(await projectSubagentFiles([world.cwd])).join('')).toBe('abcdefghijk');
});

test('MCP servers are read in the form of each program, and one that errand cannot start is left out', async ({
  world,
}) => {
  const codex =
    'description = "Audits"\n[mcp_servers.a]\nurl = "http://127.0.0.1:1/mcp"\nstartup_timeout_sec = 9\n[mcp_servers.b]\nenabled = false';
  expect((await read(world, '.codex/agents/a.toml', codex)).servers).toEqual({ a: { url: 'http://127.0.0.1:1/mcp' } });
  const withKey = markdown('mcpServers: { a: { command: docs, env: { API_KEY: sk-written-out } } }');
  const { servers, leftOut } = await read(world, '.gemini/agents/b.md', withKey);
  expect({ servers, leftOut }).toEqual({ servers: undefined, leftOut: [expect.stringContaining('API_KEY')] });
  expect(leftOut[0]).not.toContain('sk-written-out');
});

test('links are followed, and a loop, a dead link or a pipe stops nothing', async ({ world }) => {
  const kept = dirname(world.write(join(world.root, 'dotfiles/linked.md'), markdown('description: Audits')));
  const folder = dirname(world.write('.claude/agents/own.md', markdown('description: Audits')));
  symlinkSync(kept, join(folder, 'shared'));
  symlinkSync(folder, join(kept, 'back'));
  symlinkSync('nowhere', join(folder, 'dead.md'));
  execFileSync('mkfifo', [join(folder, 'pipe.md')]);
  expect(await projectSubagentFiles([world.cwd])).toMatchObject([
    { name: 'dead', problem: expect.stringContaining('no such file') },
    { name: 'own' },
    { name: 'linked', description: 'Audits' },
  ]);
});
