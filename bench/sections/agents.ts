import assert from 'node:assert/strict';
import { createErrand } from '../../dist/index.js';
import installAgents from '../../test/support/agents/install.ts';
import { useRealAgents } from '../../test/support/agents/real.ts';
import { startModel } from '../../test/support/model.ts';
import { ms, table, target, times } from '../lib/markdown.ts';
import { medians, onStage, run, timed } from '../lib/stage.ts';

const ROUNDS = 11;
const GOAL = 'Say what notes.txt holds.';
const NOTE = 'The spare key is under the mat.';
const codex = (sandbox) => ['codex', 'exec', '--sandbox', sandbox, GOAL];
const WAYS = [
  { name: 'Claude Code', access: 'write', direct: ['claude', '-p', GOAL, '--allowedTools', 'Bash'] },
  { name: 'Codex', access: 'write', direct: codex('workspace-write') },
  { name: 'Codex', access: 'full', direct: codex('danger-full-access') },
];

/** The model answers at once, so nothing hides what errand adds. */
export async function agents() {
  installAgents();
  const rows = [];
  const targets = [];
  for (const { name, access, direct } of WAYS) {
    const [alone, through] = await measure(direct, access);
    const figure = `${name} with \`${access}\` access`;
    rows.push([figure, ms(alone), ms(through), times(through / alone)]);
    targets.push(target(`${figure}, warm, against the same CLI run directly`, through / alone, 1.15, times));
  }
  return { title: 'Agent programs', table: table(['', 'Directly', 'Through errand', 'Ratio'], rows), targets };
}

async function measure(direct, access) {
  const [agent] = direct;
  const server = await startModel([{ shell: 'cat notes.txt' }, ({ results }) => results[0]]);
  return onStage(server, async (world) => {
    delete world.env.ERRAND_MODEL;
    delete world.env.ERRAND_BASE_URL;
    world.repository({ 'notes.txt': NOTE });
    useRealAgents(world, server.url, [agent]);
    const errand = createErrand({ cwd: world.cwd, env: world.env });
    const delegated = async () => (await errand.delegate({ goal: GOAL, agent, access })).results[0].summary;
    const checked = (answer) => () => timed(async () => assert.match(await answer(), new RegExp(NOTE)));
    return medians(ROUNDS, [checked(() => run(world, direct)), checked(delegated)]).finally(() => errand.close());
  });
}
