// A real host, set up by `errand setup`, whose model delegates in the background and follows errand's notices.

import { join } from 'node:path';
import { gate } from '../gate.ts';
import { startModel } from '../model.ts';
import { useRealAgents } from './real.ts';

export const NOTICE = /automatic notice from errand.*?wait_task with ids \[\\*"(\w+)/g;
const ORDER = new RegExp(`(Start|Collect|Ponder|Subcontract) (\\w+) now|${NOTICE.source}`, 'g');

const delegate = (name) => ({
  tool: 'delegate_task',
  args: { goal: `Work on ${name}`, agent: 'worker', background: true },
});
const fetchOutcome = (id) => ({ tool: 'wait_task', args: { ids: [id] } });
const heard = (reply) => `Heard: ${/\w+ is done/.exec(reply)}`;

/**
 * The model takes these orders, in which NAME names a task that runs until `finish(NAME)`:
 * - `Start NAME now`: delegates it in the background, and says `Started NAME, may rest` or `…, must wait`;
 * - `Collect NAME now`: delegates it, is still busy when it ends, and then fetches it;
 * - `Subcontract NAME now`: has one of the host's own subagents start it, with the prompt `Take NAME now`;
 * - `Ponder NAME now`: never finishes its response.
 *
 * After a fetch it says `Heard: NAME is done`. `notices` has an entry for each notice that reached it.
 */
export async function useWakeableHost(world, host) {
  const gates = new Map();
  const gateOf = (name) => gates.get(name) ?? gates.set(name, gate(`${name} is done`)).get(name);
  const [subagentTool, subagent_type] = host === 'claude' ? ['Agent', 'general-purpose'] : ['task', 'general'];
  const notices = [];

  // The steps of each order. A step is given the latest tool result.
  const plans = {
    Start: (name) => [
      () => delegate(name),
      (reply) => `Started ${name}, ${reply.includes('You may end your turn') ? 'may rest' : 'must wait'}`,
    ],
    Collect: (name) => [() => delegate(name), async () => fetchOutcome((await finish(name)).batch_id), heard],
    Subcontract: (name) => [
      () => ({ tool: subagentTool, args: { description: 'A part', prompt: `Take ${name} now`, subagent_type } }),
      () => `Subcontracted ${name}`,
    ],
    Ponder: () => [() => ({ hang: 'ping' })],
  };
  const stepsLeft = new Map();

  function obey(request) {
    // Claude Code takes a prompt before its servers have started. A failed call gives it another step.
    const hasTools = request.tools.some((tool) => tool.endsWith('delegate_task'));
    if (!hasTools) return { text: 'Hm.', everyMs: 300, tool: 'none' };
    const subagentsOrder = /Take \w+ now/.exec(request.prompt)?.[0].replace('Take', 'Start');
    const [order, verb, name, id] = [...(subagentsOrder ?? JSON.stringify(request.body)).matchAll(ORDER)].at(-1);
    if (!stepsLeft.has(order)) {
      stepsLeft.set(order, id ? [() => fetchOutcome(id), heard] : plans[verb](name));
      if (id) notices.push({ id, at: Date.now(), request });
    }
    const steps = stepsLeft.get(order);
    return (steps.length > 1 ? steps.shift() : steps[0])(request.results.at(-1));
  }

  /** Lets the task end, and resolves with its line of `errand ps` once it has. */
  async function finish(name) {
    gateOf(name).open();
    const { json } = await world.errand(['ps', '--all', '--json']);
    const task = json.tasks.find(({ goal }) => goal === `Work on ${name}`);
    return task.ended_at ? task : finish(name);
  }

  const work = ({ prompt }) => gateOf(/Work on (\w+)/.exec(prompt)[1])();
  const model = await startModel((request) => (request.model === 'worker' ? work(request) : obey(request)));
  world.onDestroy(model.close);
  useRealAgents(world, model.url, [host]);
  const worker = { driver: 'builtin', model: 'worker', base_url: `${model.url}/v1` };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: { worker } }));
  const { code, stderr } = await world.errand(['setup', host]);
  if (code !== 0) throw new Error(stderr);
  return { notices, requests: model.requests, finish, gateOf };
}
