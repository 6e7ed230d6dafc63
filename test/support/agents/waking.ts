// A real host, set up by `errand setup`, whose model delegates in the background and follows errand's notices.

import { join } from 'node:path';
import { gate } from '../gate.ts';
import { startModel } from '../model.ts';
import { useRealAgents } from './real.ts';

export const NOTICE = /automatic notice from errand.*?wait_task with ids \[\\*"(\w+)/g;
const ORDER = new RegExp(`(Start|Collect|Ponder|Subcontract) (\\w+) now|${NOTICE.source}`, 'g');

/**
 * The model takes these orders, in which NAME names a task that runs until `finish(NAME)`:
 * - `Start NAME now`: delegates it in the background, and says `Started NAME, may rest` or `…, must wait`;
 * - `Collect NAME now`: delegates it, is still busy when it ends, and then fetches it;
 * - `Subcontract NAME now`: has one of the host's own subagents start it;
 * - `Ponder NAME now`: never finishes its response.
 *
 * After a fetch it says `Heard: NAME is done`. `notices` has an entry for each notice that reached it.
 */
export async function useWakeableHost(world, host, setupFlags = []) {
  const gates = new Map();
  const gateOf = (name) => gates.get(name) ?? gates.set(name, gate(`${name} is done`)).get(name);
  const stepsTaken = new Map();
  const notices = [];

  const work = ({ prompt }) => gateOf(/Work on (\w+)/.exec(prompt)[1])();

  async function obey(request) {
    // Claude Code takes a prompt before its servers have started. A failed call gives it another step.
    if (!request.tools.some((tool) => tool.endsWith('delegate_task')))
      return { text: 'Hm.', everyMs: 300, tool: 'none' };
    // Only a subagent's conversation starts with `Take`.
    const conversation =
      request.prompt.match(/Take \w+ now/)?.[0].replace('Take', 'Start') ?? JSON.stringify(request.body);
    const [order, verb, name, id] = [...conversation.matchAll(ORDER)].at(-1);
    const step = stepsTaken.get(order) ?? 0;
    stepsTaken.set(order, step + 1);
    const reply = request.results.at(-1) ?? '';
    const heard = `Heard: ${/\w+ is done/.exec(reply)}`;
    const delegate = { tool: 'delegate_task', args: { goal: `Work on ${name}`, agent: 'worker', background: true } };
    if (id) {
      if (step === 0) notices.push({ id, at: Date.now(), request });
      return step === 0 ? { tool: 'wait_task', args: { ids: [id] } } : heard;
    }
    if (verb === 'Ponder') return { hang: 'ping' };
    if (verb === 'Subcontract') return step === 0 ? subagentCall(host, name) : `Subcontracted ${name}`;
    if (step === 0) return delegate;
    if (verb === 'Start')
      return `Started ${name}, ${reply.includes('You may end your turn') ? 'may rest' : 'must wait'}`;
    if (step > 1) return heard;
    const [, batch] = /batch_id\W+(\w+)/.exec(reply);
    gateOf(name).open();
    await world.errand(['wait', batch]);
    return { tool: 'wait_task', args: { ids: [batch] } };
  }

  const model = await startModel((request) => (request.model === 'worker' ? work(request) : obey(request)));
  world.onDestroy(model.close);
  useRealAgents(world, model.url, [host]);
  const worker = { driver: 'builtin', model: 'worker', base_url: `${model.url}/v1` };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: { worker } }));
  const { code, stderr } = await world.errand(['setup', host, ...setupFlags]);
  if (code !== 0) throw new Error(stderr);

  /** Lets the task end, and resolves with its line of `errand ps` once it has. */
  async function finish(name) {
    gateOf(name).open();
    for (;;) {
      const { json } = await world.errand(['ps', '--all', '--json']);
      const task = json.tasks.find(({ goal }) => goal === `Work on ${name}`);
      if (task.ended_at) return task;
    }
  }
  return { notices, requests: model.requests, finish, release: (name) => gateOf(name).open() };
}

function subagentCall(host, name) {
  const [tool, subagent_type] = host === 'claude' ? ['Agent', 'general-purpose'] : ['task', 'general'];
  return { tool, args: { description: 'A part', prompt: `Take ${name} now`, subagent_type } };
}
