import { type Command, Option } from 'commander';
import type * as Cluster from '../../cluster/worker.ts';
import { count, InputPosition, words } from '../../config/reading/values.ts';
import { ACCESS_LEVELS, type Access } from '../../core/access.ts';
import { codeOf, ERROR_CODES, ErrandError, messageOf } from '../../core/errors.ts';
import { plural } from '../../core/text.ts';
import { refuseInsideTask } from '../connect.ts';
import { EXIT, trapInterrupts } from '../exit.ts';
import { print, printNote, printRefusal } from '../output.ts';

/** The worker is built as one file of its own, so that an upgrade cannot remove code that a running worker needs. */
const WORKER_BUNDLE = new URL('cluster-worker.js', import.meta.url).href;

interface WorkerFlags {
  project: string[];
  pool?: string[];
  slots?: number;
  access: Access;
}

export function addWorkerCommand(program: Command): void {
  program
    .command('worker')
    .summary("Serve this machine's projects to a cluster")
    .description(
      "Serve this machine's projects to the cluster that config.yaml names, with this machine's agents and keys. " +
        'When the worker ends, its tasks go on, and the next one takes them up.',
    )
    .requiredOption('--project <name>', 'a registered project to serve; may be repeated', collect('--project'))
    .option('--pool <name>', 'also take delegated tasks of this pool; may be repeated', collect('--pool'))
    .option('--slots <n>', 'tasks at once (default: max_processes)', (value) => count(1)(value, placeOf('--slots')))
    .addOption(new Option('--access <level>', 'the most that a request gets').choices(ACCESS_LEVELS).default('write'))
    .action(runWorker);
}

async function runWorker({ project: projects, pool: pools = [], slots, access }: WorkerFlags): Promise<void> {
  refuseInsideTask('serve a cluster');
  const { serveCluster }: typeof Cluster = await import(WORKER_BUNDLE);
  const onReady = (info: Cluster.WorkerInfo) => {
    // The worker has started, so a later error must not exit with the code that says nothing was started.
    process.exitCode = EXIT.failed;
    return print(info, workerLines);
  };
  try {
    await serveCluster({
      projects,
      pools,
      slots,
      access,
      env: process.env,
      signal: trapInterrupts(),
      onReady,
      log: printNote,
    });
    process.exitCode = 0;
  } catch (error) {
    // The worker's bundle has its own copy of the ErrandError class, so its errors are recognised by their code.
    const code = ERROR_CODES.find((each) => each === codeOf(error));
    printRefusal(code ? new ErrandError(code, messageOf(error)) : error);
    process.exitCode ??= EXIT.refused;
  }
  // Temporal's threads would keep the process alive.
  process.exit();
}

function workerLines({ worker, address, projects, pools, slots, access }: Cluster.WorkerInfo): string[] {
  const inPools =
    pools.length > 0 ? `, also for ${pools.length > 1 ? 'the pools' : 'the pool'} ${pools.join(', ')},` : '';
  return [
    `${worker} serves ${projects.join(', ')}${inPools} on ${address}: ${plural(slots, 'slot')}, ${access} access at most.`,
  ];
}

function collect(flag: string): (value: string, earlier: string[] | undefined) => string[] {
  return (value, earlier = []) => [...earlier, ...words(value, placeOf(flag))];
}

function placeOf(flag: string): InputPosition {
  return new InputPosition({ code: 'invalid_input' }, [flag]);
}
