// `npm run chaos -- [--short] [--seed N]`. docs/reliability.md says what it does and counts.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ROOT } from '../support/world.ts';
import { playRound } from './round.ts';
import { SABOTAGE } from './sabotage.ts';

/** A task that edits and lands costs about ten times as much as another, so only half of these batches have any. */
const FULL = { tasks: 1000, callers: 20, batchSize: 10, editEvery: 2, kills: 100 };
const SHORT = { tasks: 50, callers: 8, batchSize: 5, kills: 24 };
/** One caller on an otherwise idle machine, for the time that recovery takes by itself. */
const CALM = { tasks: 60, callers: 1, batchSize: 10, kills: 30 };
const COUNTS = {
  lost: 'outcomes lost',
  doubled: 'outcomes doubled',
  repeated: 'shell commands repeated',
  left: 'processes left',
  editsLost: 'edits lost',
  landedTwice: 'edits landed twice',
  falseSuccesses: 'false successes',
  checkout: "changes to the user's checkout",
};

const { values } = parseArgs({ options: { short: { type: 'boolean' }, seed: { type: 'string', default: '1' } } });
const seed = Number(values.seed);
if (!Number.isInteger(seed)) throw new Error(`--seed takes a whole number, not ${values.seed}.`);

const passed = [];
for (const round of values.short ? [SHORT] : [FULL, CALM])
  passed.push(report(round, await playRound({ ...round, seed })));
passed.push(await countsCanFail(), runTrials());
process.exitCode = passed.every(Boolean) ? 0 : 1;

function report(round, result) {
  const { seconds, kills, landings, endings, commands, sentBack, editsLanded, faults, endedMs, resumedMs } = result;
  const total = Object.values(kills).reduce((sum, count) => sum + count);
  console.log(`\nTasks ${round.tasks}, callers ${round.callers}, seed ${seed}: ${seconds.toFixed(0)} s`);
  row('kills', `${total} of ${round.kills} (${tally(kills)})`);
  row('endings, with children', tally(endings));
  row('shell commands run', commands);
  row('landings', tally({ ...landings, 'pieces sent back': sentBack, 'edits landed': editsLanded }));
  for (const [name, label] of Object.entries(COUNTS)) {
    row(label, faults[name].length);
    for (const fault of faults[name].slice(0, 10)) console.log(`    ${fault}`);
  }
  row("runner's death to processes ended", spread(endedMs));
  row("runner's death to tasks going on", spread(resumedMs));
  const wasTested = total === round.kills && landings.kills > 0 && editsLanded > 0;
  return wasTested && Object.values(faults).every((found) => found.length === 0);
}

async function countsCanFail() {
  console.log('\nWith errand broken on purpose, each count must rise');
  const rounds = Object.entries(SABOTAGE).map(async ([name, sabotage]) => {
    const kills = sabotage.kill ? 1 : 0;
    const { faults } = await playRound({ seed, callers: 1, batchSize: 2, kills, sabotage });
    row(COUNTS[name], `${faults[name].length} when ${sabotage.how}`);
    return faults[name].length > 0;
  });
  return (await Promise.all(rounds)).every(Boolean);
}

/** They mount small disks, so they get a mount namespace, which a user namespace makes possible without root. */
function runTrials() {
  const unshare = ['--mount', ...(process.getuid() === 0 ? [] : ['--map-root-user'])];
  const vitest = [join(ROOT, 'node_modules/.bin/vitest'), 'run', '--config', 'test/chaos/vitest.config.ts'];
  const files = values.short ? ['--exclude', '**/{frozen,landing}.trial.ts'] : [];
  const env = { ...process.env, CHAOS_SEED: String(seed), MERGE_KILLS: values.short ? '12' : '60' };
  const { status, error } = spawnSync('unshare', [...unshare, ...vitest, ...files], {
    cwd: ROOT,
    env,
    stdio: 'inherit',
  });
  if (error) console.error(`The trials need Linux and its \`unshare\`: ${error.message}`);
  return status === 0;
}

function row(label, value) {
  console.log(`  ${label.padEnd(35)}${value}`);
}

function tally(counts) {
  return Object.entries(counts)
    .map(([name, count]) => `${name} ${count}`)
    .join(', ');
}

function spread(times) {
  if (times.length === 0) return 'not measured';
  const sorted = times.toSorted((a, b) => a - b);
  return `median ${sorted[sorted.length >> 1]} ms, longest ${sorted.at(-1)} ms, of ${sorted.length}`;
}
