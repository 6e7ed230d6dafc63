import { relative } from 'node:path';
import type { SubagentFile } from './file.ts';

/** The MCP servers of a project's subagent files, each under the key by which `errand project add` trusts them. */
export function serversByTrustKey(files: SubagentFile[]): [key: string, servers: object][] {
  return files.flatMap((file) =>
    'servers' in file && file.servers && file.root
      ? [[`MCP servers of ${relative(file.root, file.path)}`, file.servers]]
      : [],
  );
}
