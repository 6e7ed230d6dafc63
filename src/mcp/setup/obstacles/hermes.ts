import { basename, dirname, join } from 'node:path';
import { shellQuote } from '../../../core/text.ts';
import { SERVER_NAME } from '../../host-files.ts';
import { yaml } from '../formats/yaml.ts';
import { type HostMachine, HostSettings } from './host-settings.ts';

const ENTRY = ['mcp_servers', SERVER_NAME];
const OFF = /^(false|0|no|off)$/i;

export function hermesObstacles({ env, registration, systemRoot }: HostMachine): string[] {
  const [user = ''] = registration.paths;
  const managed = join(env.HERMES_MANAGED_DIR || join(systemRoot, 'etc/hermes'), 'config.yaml');
  const files = [user, managed].map((path) => new HostSettings(path, yaml));
  const servers = files.flatMap((file) => file.entries('mcp_servers').map(([name]) => name));
  const isSafeMode = env.HERMES_SAFE_MODE && !OFF.test(env.HERMES_SAFE_MODE);
  return [
    ...(isSafeMode ? ['HERMES_SAFE_MODE keeps errand from loading. Unset it.'] : []),
    ...otherProfile(dirname(user)),
    ...files.flatMap((file) => [
      ...file.blocks(OFF.test(String(file.at(...ENTRY, 'enabled'))), `${ENTRY.join('.')}.enabled`, 'Set it to true.'),
      ...file.filteredTools([...ENTRY, 'tools'], 'include', 'exclude'),
      ...toolsets(file, servers),
    ]),
  ];
}

/** A list of toolsets that names any MCP server is the list of all the servers that are allowed. */
function toolsets(file: HostSettings, servers: string[]): string[] {
  const chosen = file.list('platform_toolsets', 'cli') ?? [];
  const disabled = file.list('agent', 'disabled_toolsets') ?? [];
  const allowsOnlyOthers = !chosen.includes(SERVER_NAME) && servers.some((name) => chosen.includes(name));
  const isDisabled = disabled.includes(SERVER_NAME) || disabled.includes(`mcp-${SERVER_NAME}`);
  return [
    ...file.blocks(chosen.includes('no_mcp'), 'platform_toolsets.cli', 'Take no_mcp off that list.'),
    ...file.blocks(allowsOnlyOthers, 'platform_toolsets.cli', `Add ${SERVER_NAME} to it.`),
    ...file.blocks(isDisabled, 'agent.disabled_toolsets', 'Take errand off that list.'),
  ];
}

/** Each profile has settings of its own, and `hermes profile use` makes one of them the default. */
function otherProfile(home: string): string[] {
  const active = new HostSettings(join(home, 'active_profile'), yaml);
  const name = active.at();
  if (!name || name === 'default' || basename(dirname(home)) === 'profiles') return [];
  const folder = join(home, 'profiles', String(name));
  const isRegistered = new HostSettings(join(folder, 'config.yaml'), yaml).at(...ENTRY);
  const advice = `Register it there with \`HERMES_HOME=${shellQuote(folder)} errand setup hermes\`.`;
  return active.blocks(!isRegistered, `The profile ${name}`, advice);
}
