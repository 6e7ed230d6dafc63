// What Codex gets from the project: its notes always, and its settings and hooks only as far as the user allows.

import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { at, listAt, numberAt, textAt, textsOf } from '../shared/fields.ts';
import { warnOfUntrustedFiles } from '../shared/folder-trust.ts';
import type { JsonRpcClient } from '../shared/json-lines.ts';
import { firstInEachFolder, projectNotes } from '../shared/project-notes.ts';
import type { CodexLaunch } from './launch.ts';

/** What Codex ignores in the `.codex` folder of a project that it does not trust. */
const NEEDS_TRUST = ['config.toml', 'hooks.json', 'rules', 'agents'];

/** Returns Codex's settings for the task's folder, and warns of what Codex leaves out. */
export async function readConfig(context: DriverContext, rpc: JsonRpcClient): Promise<unknown> {
  const [read, hooks] = await Promise.all([
    rpc.call('config/read', { cwd: context.folder, includeLayers: true }).catch(() => undefined),
    rpc.call('hooks/list', { cwds: [context.folder] }).catch(() => undefined),
  ]);
  const ignoredLayers = listAt(read, 'layers').filter((layer) => textAt(layer, 'disabledReason'));
  const ignoredFiles = textsOf(ignoredLayers, 'name.dotCodexFolder')
    .flatMap((folder) => NEEDS_TRUST.map((name) => join(folder, name)))
    .filter((path) => existsSync(path));
  warnOfUntrustedFiles(context, ignoredFiles);
  warnOfUnreviewedHooks(
    context,
    listAt(hooks, 'data').flatMap((entry) => listAt(entry, 'hooks')),
  );
  return at(read, 'config');
}

/** Even in a trusted folder, Codex runs a hook only once the user has reviewed it, and skips any other in silence. */
function warnOfUnreviewedHooks({ agent, folder, emit }: DriverContext, hooks: unknown[]): void {
  const skipped = hooks.filter(
    (hook) => at(hook, 'enabled') === true && ['untrusted', 'modified'].includes(textAt(hook, 'trustStatus')),
  );
  for (const path of new Set(textsOf(skipped, 'sourcePath'))) {
    const name = relative(folder, path).startsWith('..') ? path : relative(folder, path);
    const text = `${agent.name} ran without hooks in ${name} that you have not reviewed. To allow them, use /hooks in Codex.`;
    emit({ type: 'warning', text });
  }
}

/**
 * The project's notes that Codex does not load by itself. In an untrusted folder it loads none, because it would follow
 * a link to any file of the user's.
 */
export function notesFor(context: DriverContext, { trusted }: CodexLaunch, config: unknown): Promise<string> {
  const fallbacks = listAt(config, 'project_doc_fallback_filenames').filter((name) => typeof name === 'string');
  const loadsOwn = trusted && numberAt(config, 'project_doc_max_bytes') !== 0;
  const loads = firstInEachFolder(['AGENTS.override.md', 'AGENTS.md', ...fallbacks]);
  return projectNotes(context, loadsOwn ? { loads, followsImports: false } : undefined, fallbacks);
}
