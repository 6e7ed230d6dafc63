import { ERRAND } from '../lib/contenders.ts';
import { costOf } from '../lib/fan-out.ts';
import { count, ms, table, target, times } from '../lib/markdown.ts';

export async function growth() {
  const runs = [];
  for (const subagents of [100, 1000, 10_000]) runs.push({ subagents, ...(await costOf(ERRAND, { subagents })) });
  const rows = runs.map((run) => [count(run.subagents), ms(run.cpuEachMs), ms(run.wallMs), `${count(run.peakMb)} MB`]);
  // Each against the one before: against the first, its start-up would hide any growth.
  const targets = runs.slice(1).map((run, index) => {
    const before = runs[index];
    const figure = `CPU per subagent, N = ${count(run.subagents)} against ${count(before.subagents)}`;
    return target(figure, run.cpuEachMs / before.cpuEachMs, 1.2, times);
  });
  return { title: 'Growth', table: table(['N', 'CPU per subagent', 'Wall time', 'Peak memory'], rows), targets };
}
