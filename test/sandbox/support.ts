import { test as base } from '../processes/support.ts';
import { buildWorld } from '../support/world.ts';

/** As in the other suites, but the world has the sandbox, and the tools with which to test its walls. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  world: async ({}, use) => {
    const identity = { GIT_AUTHOR_NAME: 'test', GIT_COMMITTER_NAME: 'test', EMAIL: 'test@example.com' };
    const world = buildWorld({ programs: ['bwrap', 'mount', 'umount', 'unshare', 'tar', 'gzip'], env: identity });
    await use(world);
    await world.destroy();
  },
});

/** Runs each command in a subshell of one confined process, and gives those that succeeded. */
export async function succeeding({ run }, commands, request) {
  const script = commands.map((command, index) => `(${command}) >/dev/null 2>&1 && echo ${index}`);
  const { stdout, stderr } = await run([...script, 'echo end'].join('\n'), request);
  if (!stdout.endsWith('end')) throw new Error(`The sandbox did not start: ${stderr}`);
  return stdout
    .split('\n')
    .slice(0, -1)
    .map((index) => commands[index]);
}

/** A shell command that succeeds if something listens at the socket's path, or at the port of this machine. */
export function connect(target) {
  return `node -e 'net.connect(${JSON.stringify(target)}, () => process.exit(0))'`;
}

/** Packs answer.tgz, a package whose install script leaves a file. */
export const PACK_A_PACKAGE = `mkdir -p package && echo 'module.exports = 42' > package/index.js &&
  echo '{"name":"answer","version":"1.0.0","scripts":{"install":"touch built"}}' > package/package.json &&
  tar czf answer.tgz package`;
