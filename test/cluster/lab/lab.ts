import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { startModel } from '../../support/model.ts';
import { buildMachine } from './machine.ts';
import { TemporalServer } from './temporal.ts';

/** A Temporal server, a scripted model and the machines that use them. Tests add their steps to `script`. */
export async function openLab({ lostAfter = '1m' } = {}) {
  const script = {};
  const model = await startModel(script);
  // The model listens on loopback, which no other host can reach.
  const forwarder = createServer({ noDelay: true }, (socket) => {
    pipeline(socket, connect({ host: '127.0.0.1', port: new URL(model.url).port, noDelay: true }), socket, () => {});
  });
  await once(forwarder.listen(0, '0.0.0.0'), 'listening');
  const temporal = new TemporalServer();
  const machines = [];

  const lab = {
    temporal,
    script,
    lostAfter,
    modelPort: forwarder.address().port,
    /** The model's requests whose first prompt holds this text. */
    requests: (text) => model.requests.filter(({ prompt }) => prompt.includes(text)),
    async machine(name, options) {
      const machine = await buildMachine(name, lab, options);
      machines.push(machine);
      return machine;
    },
    /** A machine with a clone of Shop, whose agent `farm` is the pool of that name. */
    async caller({ projects, settings, ...options } = {}) {
      const agents = { farm: { pool: 'farm' }, ...settings?.agents };
      const machine = await lab.machine('caller', {
        projects: { Shop: SHOP, ...projects },
        settings: { ...settings, agents },
        ...options,
      });
      const json = (args, options) => machine.json(args, { cwd: machine.folder('Shop'), ...options });
      const one = async (args, options) => {
        const answer = await json(args, options);
        return answer.results?.[0] ?? answer;
      };
      return {
        ...machine,
        json,
        /** The only outcome of a command, or its refusal. */
        one,
        delegate: (goal, ...flags) => one(['delegate', goal, '--agent', 'farm', ...flags]),
        batch: (request, ...flags) =>
          json(['delegate', '--tasks', '-', ...flags], { input: JSON.stringify({ agent: 'farm', ...request }) }),
        logs: async (id) => (await machine.errand(['logs', id, '--json'])).stdout.trim().split('\n').map(JSON.parse),
        task: async (id) => (await machine.tasks()).find(({ task_id }) => task_id === id),
      };
    },
    /** For `afterEach`: after a failure, prints what each worker said and how each machine's tasks stand. */
    async explain({ result }) {
      for (const machine of result?.state === 'fail' ? machines.filter(({ host }) => host.isOn) : []) {
        const tasks = (await machine.tasks()).map(
          (task) => `${task.task_id} ${task.goal}: ${task.error ?? task.step ?? task.phase}`,
        );
        console.error(`${machine.name ?? 'The caller'}:\n${machine.worker?.output.stderr ?? ''}${tasks.join('\n')}`);
      }
    },
    async close() {
      await Promise.all(machines.map((machine) => machine.destroy()));
      await Promise.all([temporal.destroy(), model.close()]);
      forwarder.close();
    },
  };
  await temporal.start();
  return lab;
}

export const SHOP = { files: { 'cart.js': 'export const total = 1;\n', 'docs/guide.md': 'A guide.\n' } };

/** The flags of a worker that does Shop's delegated tasks. */
export const FARM = ['--project', 'Shop', '--pool', 'farm'];
