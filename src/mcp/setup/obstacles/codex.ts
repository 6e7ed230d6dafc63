import { join } from 'node:path';
import { CODEX_UNLOAD_DELAY, codexSettingsFiles, SERVER_NAME } from '../../host-files.ts';
import { toml } from '../formats/toml.ts';
import { type HostMachine, HostSettings } from './host-settings.ts';

const ENTRY = ['mcp_servers', SERVER_NAME];

export function codexObstacles({ env, projectFolders, systemRoot, command, wake }: HostMachine): string[] {
  const open = (path: string) => new HostSettings(path, toml);
  const files = codexSettingsFiles(env, projectFolders, systemRoot).map(open);
  const decisive = files.findLast((file) => file.at(...ENTRY, 'enabled') !== undefined);

  return [
    ...(decisive?.blocks(!decisive.at(...ENTRY, 'enabled'), `${ENTRY.join('.')}.enabled`, 'Set it to true.') ?? []),
    ...files.flatMap((file) => file.filteredTools(ENTRY, 'enabled_tools', 'disabled_tools')),
    ...allowList(open(join(systemRoot, 'etc/codex/requirements.toml')), command[0]),
    ...(wake ? files.flatMap(unloadDelay) : []),
  ];
}

function unloadDelay(file: HostSettings): string[] {
  return file.preventsWaking(file.at(CODEX_UNLOAD_DELAY), `A ${CODEX_UNLOAD_DELAY} other than 0`);
}

/** An administrator allows a server by its name together with its program. */
function allowList(requirements: HostSettings, program: string | undefined): string[] {
  const identity = [...ENTRY, 'identity', 'command'];
  const allowed = requirements.at(...identity, 'executable') ?? requirements.at(...identity);
  const advice = `An administrator can add [${ENTRY.join('.')}] with identity = { command = ${JSON.stringify(program)} }.`;
  return requirements.blocks(requirements.at('mcp_servers') && allowed !== program, 'mcp_servers', advice);
}
