import { contenders, ERRAND, OPENAI_AGENTS } from '../lib/contenders.ts';
import { withFanOut } from '../lib/fan-out.ts';
import { ms, table, target, times } from '../lib/markdown.ts';
import { medians } from '../lib/stage.ts';

const ROUNDS = 5;

export async function cold() {
  const all = contenders();
  const delays = await withFanOut((fanOut) => {
    const measures = all.map((contender) => async () => (await fanOut(contender, { subagents: 1 })).firstRequestMs);
    return medians(ROUNDS, measures);
  });
  const delayOf = (contender) => delays[all.indexOf(contender)];
  const rows = all.map((one) => [one.name, ms(delayOf(one)), times(delayOf(one) / delayOf(ERRAND))]);
  const figure = `Cold command to the first model request, against ${OPENAI_AGENTS.name}`;
  return {
    title: 'Cold start',
    table: table(['', 'To the first model request', '÷ errand'], rows),
    targets: [target(figure, delayOf(ERRAND) / delayOf(OPENAI_AGENTS), 0.5, times)],
  };
}
