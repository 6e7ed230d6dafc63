import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect } from 'vitest';
import { generatedFiles } from '../../scripts/settings-text.js';
import { readRequest } from '../../src/cluster/request.ts';
import { ALL_SETTINGS, CALL_SETTINGS } from '../../src/core/settings/lists.ts';
import { withDefaultSettings } from '../../src/core/settings/values.ts';
import { pack } from '../../src/drivers/remote/connection.ts';
import { requestOf } from '../../src/drivers/remote/request.ts';
import { SERVER, test } from '../planner/desk.ts';

test("the manual's tables and the library's option types are up to date: run `npm run settings`", () => {
  for (const { path, text } of generatedFiles()) expect(readFileSync(path, 'utf8')).toBe(text);
});

test('the manual lists every setting', () => {
  const manual = readFileSync(new URL('../../docs/settings.md', import.meta.url), 'utf8');
  for (const { name } of ALL_SETTINGS) expect(manual).toContain(`\n| \`${name}\` |`);
});

/** The compiler's complaints about each of these table entries. */
function compile(entries) {
  const pathOf = (name) => fileURLToPath(new URL(`../../src/core/settings/${name}.trial.ts`, import.meta.url));
  const sources = new Map(
    Object.entries(entries).map(([name, entry]) => [
      pathOf(name),
      `import type { Setting } from './entry.ts';
      export const trial = ${JSON.stringify(entry)} as const satisfies Setting;`,
    ]),
  );
  const options = { strict: true, noEmit: true, allowImportingTsExtensions: true, lib: ['lib.es5.d.ts'], types: [] };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => sources.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...sources.keys()], options, host);
  const complaints = (name) =>
    program
      .getSemanticDiagnostics(program.getSourceFile(pathOf(name)))
      .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))
      .join('\n');
  return Object.fromEntries(Object.keys(entries).map((name) => [name, complaints(name)]));
}

test('an entry does not compile without its rules for inheritance, trust and agents', () => {
  const whole = {
    group: 'limits',
    help: 'a trial',
    type: 'count',
    min: 0,
    where: ['call'],
    needsTrust: false,
    agentMaySet: true,
    child: { narrow: 'lower', ask: 'own' },
  };
  expect(
    compile({
      whole,
      noChild: { ...whole, child: undefined },
      noTrust: { ...whole, needsTrust: undefined },
      noAgent: { ...whole, agentMaySet: undefined },
      noComparison: { ...whole, child: { ask: 'own' } },
      wrongComparison: { ...whole, child: { narrow: 'subset', ask: 'own' } },
    }),
  ).toEqual({
    whole: '',
    noChild: expect.stringContaining("'child' is missing"),
    noTrust: expect.stringContaining("'needsTrust' is missing"),
    noAgent: expect.stringContaining("'agentMaySet' is missing"),
    noComparison: expect.stringContaining("'narrow' is missing"),
    wrongComparison: expect.stringContaining('"subset"'),
  });
});

test('a spec that an earlier release stored gets the defaults of the settings that it lacks', async ({ desk }) => {
  const spec = await desk.delegate({ inactivity: '1m', max_hops: 0 });
  const { tool_inactivity, worktree_dependencies, max_tree_tasks, ...older } = spec.settings;
  expect([tool_inactivity, worktree_dependencies, max_tree_tasks]).toEqual([180_000, ['auto'], 200]);
  expect(withDefaultSettings({ ...spec, settings: older })).toEqual(spec);
});

test('a worker gets the limits and checks of a call, and drops any setting that chooses a server', async ({ desk }) => {
  desk.config({ cluster: 'temporal.test:7233', agents: { farm: { pool: 'farm' } } });
  desk.workers = [{ name: 'east', present: true, pools: ['farm'], projects: [{ name: 'Shop', agents: [] }] }];
  const limits = Object.fromEntries(
    CALL_SETTINGS.filter(({ child, agentMaySet }) => child.narrow === 'lower' && agentMaySet).map(({ name, type }) => [
      name,
      type === 'duration' ? '7000ms' : 7,
    ]),
  );
  const checks = { worktree: true, worktree_include: ['.env'], verify: 'true', output_schema: { type: 'object' } };
  const spec = await desk.delegate({ agent: 'farm', ...limits, ...checks, worktree_root: '~/trees' });
  const sent = requestOf({ spec, destination: spec.agent.remote, dependencies: [] });
  const smuggled = { model: 'other', base_url: SERVER, sandbox: 'off', worktree_root: '/tmp' };
  const received = readRequest(
    pack({ ...sent, limits: { ...sent.limits, ...smuggled }, checks: { ...sent.checks, ...smuggled } }),
  );
  expect(received.limits).toEqual(limits);
  expect(received.checks).toEqual(checks);
});
