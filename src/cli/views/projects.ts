import type { ProjectSummary } from '../../config/projects.ts';
import type { Screen } from '../terminal/screen.ts';
import { table } from '../terminal/table.ts';

type Added = ProjectSummary & { trusted_values: Record<string, unknown> };

export function addedLines({ projects }: { projects: Added[] }, { paint }: Screen): string[] {
  return projects.flatMap(({ name, folder, agents, trusted_values }) => {
    const trusted = Object.entries(trusted_values).map(
      ([key, value]) => `    ${paint('yellow', key)}: ${JSON.stringify(value)}`,
    );
    return [
      `${paint('green', 'Added')} ${paint('bold', name)} (${folder})`,
      `  Addresses: ${agents.map((agent) => `${name}/${agent}`).join(', ')}`,
      ...(trusted.length > 0 ? ['  Trusted until they change in its errand.yaml:', ...trusted] : []),
    ];
  });
}

export function projectLines({ projects }: { projects: ProjectSummary[] }, screen: Screen): string[] {
  if (projects.length === 0) return ['No project is registered. Add one with `errand project add DIR`.'];
  const rows = table(
    projects,
    [
      { title: 'NAME', cell: ({ name }) => [[name, 'bold']] },
      { title: 'FOLDER', cell: ({ folder }) => [[folder]] },
      { title: 'AGENTS', shrinksTo: 12, cell: ({ agents }) => [[agents.join(', ')]] },
    ],
    screen,
  );
  const problems = projects.filter(({ problem }) => problem);
  return [...rows, ...problems.map(({ name, problem }) => `${screen.paint('yellow', `${name}:`)} ${problem}`)];
}
