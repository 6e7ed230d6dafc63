import { availableParallelism, loadavg } from 'node:os';
import { join } from 'node:path';
import { startModel } from '../model.ts';
import { test as base } from '../test.ts';

/**
 * The fixture `hire(subject, script, settings)` sets one agent up in the world on a scripted model.
 *
 * A subject describes one agent to the behaviour suite:
 * - `name` is the agent's name, and `setUp(world, url)` returns its entry for the settings.
 * - `writeFile(path, content)` returns a script step that calls the agent's own file tool.
 * - `conversationsIn` says where in HOME it keeps its conversations, and `lacks` lists what it cannot do.
 * - `startMs` is its time to start, and `windowMs` the shortest inactivity window that it can keep, on an idle machine.
 * - `isSlow` marks a program whose start costs so much CPU that CI runs the cases for shared code only on the others.
 * - `isSampled` marks one of which CI runs only the cases that depend most on its dialect.
 */
export const HIRE = {
  hire: async ({ world }, use) => {
    const servers = [];
    const releases = [];
    await use(async (subject, script, settings = {}) => {
      const server = await startModel(script);
      servers.push(server);
      const entry = { ...subject.setUp(world, server.url), ...settings };
      world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: { [subject.name]: entry } }));
      releases.push(await turnToStart(server));
      return handleOf(world, subject, server);
    });
    for (const release of releases) release();
    await Promise.all(servers.map((server) => server.close()));
  },
};

export const test = base.extend(HIRE);

function handleOf(world, subject, { requests }) {
  const slowdown = Math.max(1, loadavg()[0] / availableParallelism());
  const errand = async (...args) => (await world.errand([...args, '--json'])).json;
  const outcome = async (...args) => {
    const reply = await errand(...args);
    if (!reply?.results) throw new Error(`errand ${args[0]} gave no outcome: ${JSON.stringify(reply)}`);
    return reply.results[0];
  };
  const delegate = (...flags) => outcome('delegate', 'Do the job', '--agent', subject.name, ...flags);
  return {
    requests,
    slowdown,
    // An inactivity window that is long enough for a busy machine too.
    windowMs: Math.round(subject.windowMs * Math.sqrt(slowdown)),
    startMs: Math.round(subject.startMs * slowdown),
    errand,
    outcome,
    delegate,
    detach: async (...flags) => (await delegate('--detach', ...flags)).task_id,
    ps: async () => (await errand('ps', '--all')).tasks[0],
    log: async (id) => (await world.errand(['logs', id, '--json'])).stdout.trim().split('\n').map(JSON.parse),
  };
}

const lanes = Array.from({ length: availableParallelism() }, () => Promise.resolve());

/**
 * An agent uses a whole core while it starts, and then mostly waits. So only one agent for each core may be starting at
 * a time, and a start ends when the model gets its first request.
 */
async function turnToStart({ requests }) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const before = lanes.shift();
  lanes.push(before.then(() => released));
  await before;
  const watch = setInterval(() => requests.length > 0 && release(), 50);
  void released.then(() => clearInterval(watch));
  return release;
}

/** Whether the subject can do all of these. */
export const has = (subject, ...abilities) => !abilities.some((ability) => subject.lacks?.includes(ability));

/** Reasoning that streams for `ms`, and then the text. */
export const slowly = (text, ms) => ({ think: Array(Math.ceil(ms / 200)).fill('Hm. '), text, everyMs: 200 });
