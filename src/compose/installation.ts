import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The path of a file in `dist/`. That folder is flat, and this module is bundled into files that lie in it. */
const builtFile = (name: string) => fileURLToPath(new URL(name, import.meta.url));

export const RUNNER_COMMAND = [process.execPath, builtFile('runner.js')];
export const NOTIFIER_COMMAND = [process.execPath, builtFile('notifier.js')];
export const MCP_COMMAND = [process.execPath, builtFile('cli.js'), 'mcp'];

/**
 * Identifies the build that is on disk now. After an upgrade, that differs from the build that this process runs.
 * Undefined while an upgrade is replacing the files.
 */
export function installedBuild(): string | undefined {
  try {
    return readFileSync(builtFile('build.json'), 'utf8');
  } catch {
    return undefined;
  }
}
