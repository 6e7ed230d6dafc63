import { temporalProgram } from '../../test/cluster/lab/programs.ts';
import { ROOT } from '../../test/support/world.ts';
import { ms, table, target, times } from '../lib/markdown.ts';
import { run } from '../lib/stage.ts';

const TSX = [process.execPath, '--import', 'tsx'];
const TITLE = 'Tasks through a cluster';
const FIGURE = 'Time a task through a cluster, against a bare Temporal workflow';

export async function cluster() {
  try {
    temporalProgram();
  } catch (error) {
    return { title: TITLE, table: error.message, targets: [[FIGURE, 'not run', '', '']] };
  }
  const command = [...TSX, 'test/cluster/lab/main.ts', ...TSX, 'bench/cluster-rate.ts'];
  const { batch, atOnce, bare, errand } = JSON.parse(await run({ cwd: ROOT, env: process.env }, command));
  const row = (name, read, show) => [name, show(read(bare)), show(read(errand)), times(read(errand) / read(bare))];
  const rows = [
    row(
      `Tasks a second, ${batch} with ${atOnce} at once`,
      ({ time }) => 1000 / time,
      (rate) => rate.toFixed(1),
    ),
    row("CPU a task: Temporal's server", ({ server }) => server, ms),
    row("CPU a task: the workers' machines", ({ workers }) => workers, ms),
    row('CPU a task: the caller, and the model', ({ caller }) => caller, ms),
  ];
  return {
    title: TITLE,
    table: table(['', 'Bare workflow, one activity', 'errand', 'Ratio'], rows),
    targets: [target(FIGURE, errand.time / bare.time, 2, times)],
  };
}
