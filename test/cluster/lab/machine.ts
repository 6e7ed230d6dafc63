import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { buildWorld, CLI } from '../../support/world.ts';
import { NetworkHost } from './network-host.ts';
import { SDK } from './programs.ts';

/**
 * A world on a host of its own, set up for the lab's cluster. Its model is called by the machine's name.
 * `cli` is the build of errand that it has.
 */
export async function buildMachine(name, lab, { projects = {}, settings = {}, env, cli = CLI } = {}) {
  const host = new NetworkHost();
  await host.boot();
  const world = buildWorld({ env, through: (folder) => host.entry(folder) });
  mkdirSync(world.errandHome, { mode: 0o700 });
  symlinkSync(SDK, join(world.errandHome, 'temporal'));
  const start = (args, options) => world.start(args, { cli, ...options });
  const errand = (args, options) => start(args, options).done;
  const json = async (args, options) => {
    const { json: parsed, stderr } = await errand([...args, '--json'], options);
    if (parsed === undefined) throw new Error(`errand ${args.join(' ')} printed no JSON: ${stderr}`);
    return parsed;
  };

  const machine = {
    ...world,
    host,
    json,
    errand,
    /** Later commands use this build. */
    install(build) {
      cli = build;
    },
    folder: (project) => join(world.root, project),
    configure({ cluster, ...more }) {
      const config = {
        cluster: { address: `${host.temporalIp}:${lab.temporal.port}`, lost_after: lab.lostAfter, ...cluster },
        model: name,
        base_url: `http://${host.modelIp}:${lab.modelPort}/v1`,
        ...more,
      };
      world.write(join(world.errandHome, 'config.yaml'), JSON.stringify(config));
    },
    /** Starts a worker, and resolves once it serves. */
    async serve(...flags) {
      const worker = start(['worker', ...flags, '--json']);
      const died = worker.done.then(({ stdout, stderr }) => Promise.reject(new Error(stdout + stderr)));
      const info = await Promise.race([died, new Promise((resolve) => worker.child.stdout.once('data', resolve))]);
      return Object.assign(machine, { worker, name: JSON.parse(info).worker });
    },
    /** Ends the worker's own process, and nothing else here. */
    signalWorker(signal) {
      const { pid } = JSON.parse(world.read(join(world.errandHome, 'worker.json'))).process;
      machine.signal(signal, pid);
      return machine.worker.done;
    },
    signal: (signal, pid) => host.run('bash', '-c', 'kill -s "$0" "$1"', signal, String(pid)),
    tasks: async () => (await json(['ps', '--all'])).tasks,
    async destroy() {
      await host.powerOff();
      rmSync(world.root, { recursive: true, force: true, maxRetries: 10 });
    },
  };

  machine.configure(settings);
  for (const [project, { files, ...file }] of Object.entries(projects)) {
    world.repository({ 'errand.yaml': JSON.stringify({ name: project, ...file }), ...files }, machine.folder(project));
  }
  const folders = Object.keys(projects).map(machine.folder);
  const added = folders.length > 0 ? await json(['project', 'add', ...folders]) : {};
  if (added.error) throw new Error(added.error.message);
  return machine;
}
