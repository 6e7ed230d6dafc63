import assert from 'node:assert/strict';
import { createErrand } from '../../dist/index.js';
import { policyFor } from '../../src/processes/sandbox/policy.ts';
import { removeScratch } from '../../src/processes/scratch.ts';
import installAgents from '../../test/support/agents/install.ts';
import { useRealAgents } from '../../test/support/agents/real.ts';
import { startModel } from '../../test/support/model.ts';
import { ms, table, target, times } from '../lib/markdown.ts';
import { medians, onStage, run, timed } from '../lib/stage.ts';

const ROUNDS = 21;
const GOAL = 'Say what notes.txt holds.';
const NOTE = 'The spare key is under the mat.';
/** The answer shows whether errand's store was hidden. */
const COMMAND = 'cat notes.txt; ls ~/.errand 2>&1; true';

const codex = (sandbox) => () => ['codex', 'exec', '--sandbox', sandbox, GOAL];
/** For each way to delegate, the direct runs that it is compared with. */
const WAYS = [
  {
    agent: 'claude',
    access: 'write',
    peers: [{ name: 'Claude Code', command: () => ['claude', '-p', GOAL, '--allowedTools', 'Bash'] }],
  },
  {
    agent: 'codex',
    access: 'write',
    peers: [
      { name: 'Codex with a sandbox that hides the same paths', command: codexHidingTheSame, hides: true },
      { name: 'Codex with its default sandbox', command: codex('workspace-write'), hasNoTarget: true },
    ],
  },
  {
    agent: 'codex',
    access: 'full',
    peers: [{ name: 'Codex with no sandbox on either side', command: codex('danger-full-access') }],
  },
];

/** The model answers at once, so nothing hides what errand adds. */
export async function agents() {
  installAgents();
  const rows = [];
  const targets = [];
  for (const way of WAYS) {
    const [through, ...direct] = await measure(way);
    for (const [at, { name, hasNoTarget }] of way.peers.entries()) {
      const ratio = through / direct[at];
      rows.push([name, ms(direct[at]), ms(through), times(ratio)]);
      if (!hasNoTarget) targets.push(target(`A warm task, against ${name}`, ratio, 1.15, times));
    }
  }
  return { title: 'Agent programs', table: table(['', 'Directly', 'Through errand', 'Ratio'], rows), targets };
}

async function measure({ agent, access, peers }) {
  const server = await startModel([{ shell: COMMAND }, ({ results }) => results[0]]);
  return onStage(server, async (world) => {
    delete world.env.ERRAND_MODEL;
    delete world.env.ERRAND_BASE_URL;
    world.repository({ 'notes.txt': NOTE });
    useRealAgents(world, server.url, [agent]);
    const errand = createErrand({ cwd: world.cwd, env: world.env });
    world.onDestroy(() => errand.close());
    const delegated = async () => (await errand.delegate({ goal: GOAL, agent, access })).results[0].summary;
    await delegated();

    const direct = peers.map(({ command, hides = false }) => {
      const line = command(world);
      return () =>
        timed(async () => {
          const answer = await run(world, line);
          assert.match(answer, new RegExp(NOTE));
          assert.equal(answer.includes('store.db'), !hides, answer);
        });
    });
    return medians(ROUNDS, [() => timed(async () => assert.match(await delegated(), new RegExp(NOTE))), ...direct]);
  });
}

/** The least profile that hides what errand hides. errand's own has more rules, for package caches and git's data. */
function codexHidingTheSame(world) {
  const taskId = `bench-${process.pid}`;
  world.onDestroy(() => removeScratch(taskId));
  const { rules } = policyFor({
    taskId,
    folder: world.cwd,
    settings: { access: 'write' },
    env: world.env,
    home: world.errandHome,
  });
  const hidden = rules.filter(({ mode }) => mode === 'hide').map(({ path }) => [path, 'none']);
  const entries = [['/', 'read'], [world.cwd, 'write'], ...hidden].map(
    ([path, mode]) => `${JSON.stringify(path)}="${mode}"`,
  );
  const profile = `permissions.hiding={filesystem={${entries.join(',')}},network={enabled=true}}`;
  return ['codex', 'exec', '-c', profile, '-c', 'default_permissions="hiding"', GOAL];
}
