import { contenders, ERRAND, OPENAI_AGENTS } from '../lib/contenders.ts';
import { costOf } from '../lib/fan-out.ts';
import { count, table, target, times } from '../lib/markdown.ts';

const FEW = { subagents: 100 };
const MANY = { subagents: 1000 };

export async function memory() {
  const rows = [];
  for (const contender of contenders()) {
    const cells = [];
    for (const plan of [FEW, MANY]) {
      if (contender.skips?.(plan)) cells.push('not run', '');
      else cells.push(`${count(await peak(contender, plan))} MB`, times(await ratio(contender, ERRAND, plan)));
    }
    rows.push([contender.name, ...cells]);
  }
  const figure = `Peak memory, 1,000 at once, against ${OPENAI_AGENTS.name}`;
  return {
    title: 'Peak memory',
    table: table(['', '100 at once', '÷ errand', '1,000 at once', '÷ errand'], rows),
    targets: [target(figure, await ratio(ERRAND, OPENAI_AGENTS, MANY), 0.5, times)],
  };
}

const peak = async (contender, plan) => (await costOf(contender, plan)).peakMb;
const ratio = async (one, other, plan) => (await peak(one, plan)) / (await peak(other, plan));
