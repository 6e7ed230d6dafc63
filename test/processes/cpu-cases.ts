import { once } from 'node:events';
import { expect } from 'vitest';
import { burn } from './support.ts';

const BURNT_MS = 200;
const BUSY = burn(BURNT_MS);
/** Burns, says so, and stays. */
const BUSY_AND_ALIVE = burn(BURNT_MS, 'console.log(); setTimeout(() => {}, 120e3)');
const DETACHED = `node -e 'child_process.spawn("sh", ["-c", process.env.TOOL], { detached: true, stdio: "inherit" })'`;

/** Only Linux tells what these used. */
const FINISHED_CHILDREN = [
  ['a finished child of a tool', `${BUSY}; echo; read end`, {}],
  ['a finished child of an opaque agent', `${BUSY}; echo; read end`, { role: 'agent', opaque: true }],
];

/** The CPU probe must read the same in a sandbox and outside one. */
export function testCpuProbe(test, settings) {
  async function measure(task, script, request) {
    const { start, processes } = task({ settings });
    const child = await start(script, request);
    await once(child.stdout, 'data');
    return { ms: await processes.toolCpuMs(), child, processes };
  }

  test.for([
    ['a tool', BUSY_AND_ALIVE, {}],
    ['an MCP server', BUSY_AND_ALIVE, { role: 'server' }],
    ['a tool that an agent starts', DETACHED, { role: 'agent', env: { TOOL: BUSY_AND_ALIVE } }],
    ['a child of an opaque agent', `${BUSY_AND_ALIVE}; true`, { role: 'agent', opaque: true }],
    ...(process.platform === 'linux' ? FINISHED_CHILDREN : []),
  ])('counts the CPU time of %s', async ([, script, request], { task }) => {
    expect((await measure(task, script, request)).ms).toBeGreaterThan(BURNT_MS * 0.8);
  });

  test.for([
    ['an agent', `exec ${BUSY_AND_ALIVE}`, {}],
    ['an agent behind a launcher', `${BUSY_AND_ALIVE}; true`, {}],
    ['an opaque agent', `exec ${BUSY_AND_ALIVE}`, { opaque: true }],
  ])('does not count the CPU time of %s', async ([, script, request], { task }) => {
    expect((await measure(task, script, { role: 'agent', ...request })).ms).toBeLessThan(BURNT_MS / 2);
  });

  test('the total neither falls nor counts twice when a tool ends', async ({ task }) => {
    const dies = burn(BURNT_MS, 'console.log(); process.stdin.once("data", () => process.exit())');
    const { ms, child, processes } = await measure(task, `${dies}; echo; read end`);
    child.stdin.write('\n');
    await once(child.stdout, 'data');
    const reaped = await processes.toolCpuMs();
    expect(reaped).toBeGreaterThanOrEqual(ms);
    expect(reaped).toBeLessThan(ms * 1.7);

    await processes.end(child);
    // Exiting takes a little CPU time of its own, which now and then completes a tick of the kernel's count.
    const added = (await processes.toolCpuMs()) - reaped;
    expect(added).toBeGreaterThanOrEqual(0);
    expect(added).toBeLessThan(BURNT_MS / 4);
  });
}
