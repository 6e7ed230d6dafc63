import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { SERVER_NAME } from '../../host-files.ts';
import { json } from '../formats/json.ts';
import {
  filesIn,
  type HostMachine,
  HostSettings,
  matchesWildcard,
  NEEDED_TOOLS,
  systemFolder,
  valueAt,
} from './host-settings.ts';

const ASK_ADMINISTRATOR = 'Only an administrator can change that.';

export function claudeObstacles(machine: HostMachine): string[] {
  const { registration, projectFolders } = machine;
  const open = (path: string) => new HostSettings(path, json);
  const system = systemFolder(machine, { linux: 'claude-code', darwin: 'ClaudeCode' });
  const managed = [join(system, 'managed-settings.json'), ...filesIn(join(system, 'managed-settings.d'), '.json')].map(
    open,
  );
  const inProject = projectFolders.flatMap((folder) =>
    ['settings.json', 'settings.local.json'].map((name) => join(folder, '.claude', name)),
  );
  const all = [...managed, ...[registration.approval?.path ?? [], inProject].flat().map(open)];
  const managedServers = open(join(system, 'managed-mcp.json'));
  const isExclusive = existsSync(managedServers.path) && !managedServers.at('mcpServers', SERVER_NAME);

  return [
    ...managedServers.blocks(isExclusive, 'The list of servers', ASK_ADMINISTRATOR),
    ...managed.flatMap(managedLimits),
    ...allowList(managed.some((file) => file.at('allowManagedMcpServersOnly')) ? managed : all, machine),
    ...all.flatMap((file) => [
      ...file.blocks(
        file.list('deniedMcpServers')?.some((entry) => isNamed(entry) || isCommand(entry, machine)),
        'deniedMcpServers',
        'Take errand off that list.',
      ),
      ...permissionRules(file),
    ]),
    ...registration.paths.map(open).flatMap(disabledInProjects),
    ...(machine.wake ? hookLimits(all, managed) : []),
  ];
}

function hookLimits(all: HostSettings[], managed: HostSettings[]): string[] {
  const whereSet = (files: HostSettings[], setting: string) =>
    files.flatMap((file) => file.preventsWaking(file.at(setting) === true, setting));
  return [...whereSet(all, 'disableAllHooks'), ...whereSet(managed, 'allowManagedHooksOnly')];
}

function managedLimits(file: HostSettings): string[] {
  const onlyPlugins = 'strictPluginOnlyCustomization';
  const ignoresApproval = `allowManagedPermissionRulesOnly in ${file.path} makes claude ignore errand's approval.`;
  return [
    ...file.blocks(
      file.at(onlyPlugins) === true || file.list(onlyPlugins)?.includes('mcp'),
      onlyPlugins,
      ASK_ADMINISTRATOR,
    ),
    ...(file.at('allowManagedPermissionRulesOnly') === true ? [`${ignoresApproval} ${ASK_ADMINISTRATOR}`] : []),
  ];
}

/** The lists of all files are joined. Once any entry names a command, a stdio server's name no longer counts. */
function allowList(files: HostSettings[], machine: HostMachine): string[] {
  const entries = files.flatMap((file) => file.list('allowedMcpServers') ?? []);
  const needsCommand = entries.some((entry) => valueAt(entry, 'serverCommand'));
  if (entries.some((entry) => (needsCommand ? isCommand(entry, machine) : isNamed(entry)))) return [];
  const needed = needsCommand ? { serverCommand: machine.command } : { serverName: SERVER_NAME };
  return files.flatMap((file) =>
    file.blocks(file.list('allowedMcpServers'), 'allowedMcpServers', `Add ${JSON.stringify(needed)} to it.`),
  );
}

function isNamed(entry: unknown): boolean {
  return valueAt(entry, 'serverName') === SERVER_NAME;
}

function isCommand(entry: unknown, { command }: HostMachine): boolean {
  return isDeepStrictEqual(valueAt(entry, 'serverCommand'), command);
}

/** Both kinds of rule outrank the approval that setup writes. */
function permissionRules(file: HostSettings): string[] {
  const server = `mcp__${SERVER_NAME}`;
  const matchedBy = (kind: string) =>
    NEEDED_TOOLS.filter((tool) =>
      file.list('permissions', kind)?.some((rule) => rule === server || matchesWildcard(rule, `${server}__${tool}`)),
    );
  const asked = matchedBy('ask').join(', ');
  return [
    ...file.hides(matchedBy('deny'), 'permissions.deny'),
    ...(asked ? [`permissions.ask in ${file.path} makes claude ask before each call of errand's ${asked}.`] : []),
  ];
}

function disabledInProjects(account: HostSettings): string[] {
  return account
    .entries('projects')
    .flatMap(([folder]) =>
      account.blocks(
        account.list('projects', folder, 'disabledMcpServers')?.includes(SERVER_NAME),
        `disabledMcpServers of ${folder}`,
        'Enable it with /mcp in that project.',
      ),
    );
}
