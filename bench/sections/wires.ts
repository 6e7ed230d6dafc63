import { wireContenders } from '../lib/contenders.ts';
import { costOf } from '../lib/fan-out.ts';
import { ms, table, target, times } from '../lib/markdown.ts';
import { planLabel } from '../lib/workload.ts';

const PLANS = [{ subagents: 100 }, { subagents: 1000 }, { subagents: 100, everyMs: 10 }];
/** Eighteen measurements would take too long if each were repeated as often as in `cpu`. */
const REPEAT_WITHIN_MS = 3000;

export async function wires() {
  const rows = [];
  const targets = [];
  for (const { wire, errand, bare } of wireContenders()) {
    for (const plan of PLANS) {
      const own = (await costOf(errand, plan, REPEAT_WITHIN_MS)).cpuEachMs;
      const least = (await costOf(bare, plan, REPEAT_WITHIN_MS)).cpuEachMs;
      const label = `${wire}, ${planLabel(plan)}`;
      rows.push([label, ms(own), ms(least), times(own / least)]);
      targets.push(target(`CPU per subagent on ${label}, against its bare loop`, own / least, 2, times));
    }
  }
  return { title: 'CPU per subagent, by API', table: table(['', 'errand', 'Bare loop', 'Ratio'], rows), targets };
}
