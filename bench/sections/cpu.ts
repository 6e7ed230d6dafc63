import { BARE, contenders, ERRAND, OPENAI_AGENTS } from '../lib/contenders.ts';
import { costOf } from '../lib/fan-out.ts';
import { ms, table, target, times } from '../lib/markdown.ts';
import { planLabel } from '../lib/workload.ts';

const PLANS = [{ subagents: 100 }, { subagents: 1000 }];
/** At a real model's pace each chunk is a packet of its own, which costs everyone more. */
const PACED = { subagents: 100, everyMs: 10 };

export async function cpu() {
  const rows = [];
  for (const contender of contenders()) {
    const cells = [];
    for (const plan of [...PLANS, PACED]) {
      if (contender.skips?.(plan)) cells.push('not run', '');
      else cells.push(ms((await costOf(contender, plan)).cpuEachMs), times(await ratio(contender, ERRAND, plan)));
    }
    rows.push([contender.name, ...cells]);
  }
  const targets = [];
  for (const plan of PLANS) {
    const figure = `CPU per subagent, ${planLabel(plan)}, against`;
    targets.push(target(`${figure} ${OPENAI_AGENTS.name}`, await ratio(ERRAND, OPENAI_AGENTS, plan), 0.5, times));
    targets.push(target(`${figure} the ${BARE.name}`, await ratio(ERRAND, BARE, plan), 1.5, times));
  }
  const headings = [...PLANS, PACED].flatMap((plan) => [planLabel(plan), '÷ errand']);
  return { title: 'CPU per subagent', table: table(['', ...headings], rows), targets };
}

async function ratio(one, other, plan) {
  return (await costOf(one, plan)).cpuEachMs / (await costOf(other, plan)).cpuEachMs;
}
