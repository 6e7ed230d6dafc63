import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The built files lie side by side, and this module is bundled into them. */
const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));

export const RUNNER_COMMAND = [process.execPath, beside('runner.js')];
export const MCP_COMMAND = [process.execPath, beside('cli.js'), 'mcp'];

/** Names the build that is installed now, which need not be the one that is running. Nothing during an upgrade. */
export function installedBuild(): string | undefined {
  try {
    return readFileSync(beside('build.json'), 'utf8');
  } catch {
    return undefined;
  }
}
