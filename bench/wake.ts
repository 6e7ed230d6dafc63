// `npm run bench:wake` prints the tables of docs/waking.md: how soon each host is woken, and what that costs a host.
import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { sendReport } from '../src/mcp/wake/socket.ts';
import { installNpmAgents } from '../test/support/agents/install.ts';
import { openInterface } from '../test/support/agents/interfaces.ts';
import { runNodeOffline } from '../test/support/agents/offline.ts';
import { HEADLESS } from '../test/support/agents/real.ts';
import { useWakeableHost } from '../test/support/agents/waking.ts';
import { buildWorld, CLI } from '../test/support/world.ts';
import { count, table } from './lib/markdown.ts';
import { medians, until } from './lib/stage.ts';

const ROUNDS = 9;
const HOSTS = { claude: 'Claude Code', codex: 'Codex', opencode: 'OpenCode' };
/** Long enough for a host to finish what follows its turn. */
const REST_MS = 1000;
const ms = (value) => `${count(value)} ms`;

let lastName = 0;
const newName = () => `task${++lastName}x`;

const SECTIONS = { waking: timesToWake, cost: costToHosts };
const [mode, ...chosen] = process.argv.slice(2);
if (mode === '--offline') {
  for (const name of chosen.length > 0 ? chosen : Object.keys(SECTIONS)) console.log(`${await SECTIONS[name]()}\n`);
} else {
  installNpmAgents();
  runNodeOffline(['--import', 'tsx', 'bench/wake.ts', '--offline']);
}

async function timesToWake() {
  const rows = [
    ["errand's part", await withHost('opencode', (...setting) => ownPart(...setting, false))],
    ["errand's part, while other work runs", await withHost('opencode', (...setting) => ownPart(...setting, true))],
  ];
  for (const [host, label] of Object.entries(HOSTS)) rows.push([label, await untilModelHears(host)]);
  rows.push(['Codex with `--no-daemon`', await untilModelHears('codex', ['--no-daemon'])]);
  const cells = rows.map(([label, median]) => [label, ms(median)]);
  return table(['From the end of a task', 'Median'], cells);
}

/** Until errand's notice reaches a stand-in for the host's plugin. */
async function ownPart(world, wakeable, withOtherWork) {
  const client = new Client({ name: 'opencode', version: '1' });
  const args = [CLI, 'mcp', '--host', 'opencode'];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd: world.cwd, env: world.env }));
  world.onDestroy(() => client.close());
  const report = (fields, onNotice = () => {}) => sendReport(process.pid, { session: 'one', ...fields }, onNotice);
  async function start() {
    const name = newName();
    const input = { goal: `Work on ${name}`, agent: 'worker', background: true };
    report({ event: 'call', call: { tool: 'delegate_task', input }, bySubagent: false });
    await sleep(REST_MS / 10);
    await client.callTool({ name: 'delegate_task', arguments: input });
    return name;
  }
  if (withOtherWork) await start();
  return medianDelay(
    wakeable,
    start,
    () => new Promise((resolve) => report({ event: 'idle' }, () => resolve(Date.now()))),
  );
}

/** Until the host's request with the notice reaches the model. */
function untilModelHears(host, args = []) {
  return withHost(host, async (world, wakeable) => {
    const terminal = await openInterface(world, host, { args });
    async function start() {
      const name = newName();
      await terminal.say(`Start ${name} now`);
      await terminal.shows(`Started ${name}, may rest`);
      return name;
    }
    async function woken(name) {
      const before = wakeable.notices.length;
      await until(() => wakeable.notices.length > before);
      await terminal.shows(`Heard: ${name} is done`);
      return wakeable.notices.at(-1).at;
    }
    return medianDelay(wakeable, start, woken);
  });
}

async function medianDelay({ gateOf, finish }, start, woken) {
  async function delay() {
    const name = await start();
    const wokenAt = woken(name);
    await gateOf(name).reached;
    await sleep(REST_MS);
    gateOf(name).open();
    return (await wokenAt) - (await finish(name)).ended_at;
  }
  return (await medians(ROUNDS, [delay]))[0];
}

async function costToHosts() {
  const rows = [];
  for (const [host, label] of Object.entries(HOSTS)) {
    const figures = await withHost(host, (world) => {
      // OpenCode installs a package into each such folder, which a plugin of its server would have to wait for.
      mkdirSync(join(world.cwd, '.opencode'));
      return medians(
        ROUNDS,
        [['--no-wake'], []].flatMap((flags) => measuresOf(world, host, flags)),
      );
    });
    rows.push([label, ...[0, 1, 2].map((index) => `${ms(figures[index])} / ${ms(figures[index + 3])}`)]);
  }
  return table(['Without / with waking', 'Start', 'Exit', 'A headless run'], rows);
}

/** The start of the interface, its exit with work still running, and a headless run that leaves work running. */
function measuresOf(world, host, setupFlags) {
  let terminal = null;
  const timed = async (act) => {
    const startedAt = performance.now();
    await act();
    return performance.now() - startedAt;
  };
  async function start() {
    await world.errand(['setup', host, ...setupFlags]);
    return timed(async () => {
      terminal = await openInterface(world, host);
    });
  }
  async function exit() {
    const name = newName();
    await terminal.say(`Start ${name} now`);
    await terminal.shows(`Started ${name}`);
    await sleep(REST_MS);
    await terminal.say('/exit');
    return timed(terminal.exited);
  }
  function runHeadless() {
    const options = { cwd: world.cwd, env: { ...world.env, PWD: world.cwd } };
    const run = promisify(execFile)(host, [...HEADLESS[host], `Start ${newName()} now`], options);
    run.child.stdin.end();
    return run;
  }
  return [start, exit, () => timed(runHeadless)];
}

async function withHost(host, use) {
  const world = buildWorld();
  try {
    return await use(world, await useWakeableHost(world, host));
  } finally {
    await world.destroy();
  }
}
