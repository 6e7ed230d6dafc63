import { join } from 'node:path';
import { SERVER_NAME } from '../../host-files.ts';
import { json } from '../formats/json.ts';
import { openCodeFolder } from '../registrations.ts';
import { type HostMachine, HostSettings, matchesWildcard, NEEDED_TOOLS, systemFolder } from './host-settings.ts';

/** The places of rules for tools, from the weakest to the strongest. `build` is the agent that OpenCode starts with. */
const RULE_SETTINGS = ['tools', 'permission', 'agent.build.tools', 'agent.build.permission'];

export function openCodeObstacles(machine: HostMachine): string[] {
  const { env, registration, projectFolders } = machine;
  const inFolder = (folder: string) => ['opencode.json', 'opencode.jsonc'].map((name) => join(folder, name));
  const paths = [
    join(openCodeFolder(env), 'config.json'),
    ...inFolder(openCodeFolder(env)),
    ...registration.paths,
    ...projectFolders.flatMap((folder) => [...inFolder(folder), ...inFolder(join(folder, '.opencode'))]),
    ...inFolder(systemFolder(machine, { linux: 'opencode', darwin: 'opencode' })),
  ];
  const files = [...new Set(paths)].map((path) => new HostSettings(path, json));
  const enabled = ['mcp', SERVER_NAME, 'enabled'];
  const decisive = files.findLast((file) => file.at(...enabled) !== undefined);
  return [
    ...(decisive?.blocks(!decisive.at(...enabled), enabled.join('.'), 'Set it to true.') ?? []),
    ...denied(files),
  ];
}

/** The last rule that matches a tool decides. */
function denied(files: HostSettings[]): string[] {
  const rules = RULE_SETTINGS.flatMap((setting) =>
    files.flatMap((file) => {
      const keys = setting.split('.');
      const forAll = file.at(...keys);
      const entries = typeof forAll === 'string' ? [['*', forAll]] : file.entries(...keys);
      return entries.map(([pattern, action]) => ({ file, setting, pattern, action }));
    }),
  );
  const ruleFor = (tool: string) => rules.findLast(({ pattern }) => matchesWildcard(pattern, `${SERVER_NAME}_${tool}`));
  return rules
    .filter(({ action }) => action === false || action === 'deny')
    .flatMap((rule) =>
      rule.file.hides(
        NEEDED_TOOLS.filter((tool) => ruleFor(tool) === rule),
        `"${rule.pattern}" under ${rule.setting}`,
      ),
    );
}
