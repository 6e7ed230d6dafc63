import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { chat } from '../../src/demo/model-dialect.ts';
import { startModelServer } from '../../src/demo/model-server.ts';
import { anthropic } from '../../test/support/dialects/anthropic.ts';
import { gemini } from '../../test/support/dialects/gemini.ts';
import { responses } from '../../test/support/dialects/responses.ts';
import { onStage, run } from './stage.ts';
import { Workload } from './workload.ts';

const ACCOUNT = join(import.meta.dirname, 'account.py');
/** The interpreter itself: a version manager's shim would not work in a world built from nothing. */
const PYTHON = execFileSync('python3', ['-c', 'import sys; print(sys.executable)'], { encoding: 'utf8' }).trim();
const DIALECTS = [chat, anthropic, responses, gemini];
const MOST_AT_ONCE = 1000;
/** A short run is the noisiest, so it is repeated, and the one with the median CPU time counts. */
const REPEAT = { times: 5, withinMs: 8000 };

/** The one that the model server is playing now. */
let workload: Workload;
const costs = new Map();

/** Runs `use` with a function that fans out in one world, as often as it likes, and says what that cost. */
export async function withFanOut(use) {
  const server = await startModelServer((request) => workload.script(request), { dialects: DIALECTS });
  return onStage(server, (world) => use((contender, plan) => fanOut(world, server.url, contender, plan)));
}

/** What a fan-out costs on a machine where the contender has run once before. Sections share a measurement. */
export function costOf(contender, plan, repeatWithinMs = REPEAT.withinMs) {
  const key = JSON.stringify([contender.name, plan]);
  const measure = async (fanOut) => {
    await fanOut(contender, { subagents: 1 });
    console.error(`  ${contender.name}: ${plan.subagents} subagents`);
    const deadline = performance.now() + repeatWithinMs;
    const runs = [];
    do runs.push(await fanOut(contender, plan));
    while (runs.length < REPEAT.times && performance.now() < deadline);
    return runs.toSorted((a, b) => a.cpuEachMs - b.cpuEachMs)[Math.floor((runs.length - 1) / 2)];
  };
  if (!costs.has(key)) costs.set(key, withFanOut(measure));
  return costs.get(key);
}

async function fanOut(world, url, contender, { subagents, everyMs }) {
  const atOnce = Math.min(subagents, MOST_AT_ONCE);
  workload = new Workload({ subagents, atOnce, everyMs });
  const tasksFile = workload.layOut(world);
  contender.setUp?.(world, url, atOnce);
  const { answers, startedAt, cpuMs, wallMs, peakMb } = await bill(world, contender, { url, tasksFile });
  workload.check(answers);
  return { cpuEachMs: cpuMs / subagents, wallMs, peakMb, firstRequestMs: workload.firstRequestAt - startedAt };
}

/** Runs a contender, and gives its answers with what the kernel charged its processes. */
export async function bill(world, contender, { url, tasksFile }) {
  const report = join(world.root, 'bill.json');
  const printed = await run(world, [PYTHON, ACCOUNT, report, ...contender.command({ url, tasksFile })]);
  const { detached, ...charged } = JSON.parse(world.read(report));
  assert.ok(detached >= (contender.detaches ?? 0), 'a detached process is missing from the bill');
  return { answers: contender.answers(JSON.parse(printed)), ...charged };
}
