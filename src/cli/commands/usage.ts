import { type Command, Option } from 'commander';
import { parseDuration } from '../../core/duration.ts';
import { oneLine } from '../../core/text.ts';
import { USAGE_GROUPINGS, type Usage, type UsageGrouping, usageGaps, usageTexts } from '../../core/usage.ts';
import { withDelegation } from '../connect.ts';
import { print } from '../output.ts';
import { type Column, paragraph, type Screen, type Style, table } from '../terminal.ts';

const LONGEST_KEY = 200;

export function addUsageCommand(program: Command): void {
  program
    .command('usage')
    .description('Add up the tokens and the cost of tasks')
    .option('--since <duration>', 'only live tasks and those that ended this recently, such as 7d')
    .addOption(new Option('--by <group>', 'what each line stands for').choices(USAGE_GROUPINGS).default('agent'))
    .action(runUsage);
}

async function runUsage({ since, by }: { since?: string; by: UsageGrouping }): Promise<void> {
  if (since !== undefined) parseDuration(since, '--since');
  const usage = await withDelegation((delegation) => delegation.usage({ since, by }));
  const nothing = since === undefined ? 'There are no tasks yet.' : 'There are no tasks in that time.';
  await print(usage, (safe, screen) => (safe.total.tasks > 0 ? usageLines(safe, screen) : [nothing]));
}

function usageLines({ by, total, groups }: Usage, screen: Screen): string[] {
  type Row = ReturnType<typeof usageTexts> & { name: string; style?: Style };
  const rows: Row[] = [
    ...groups.map((group) => ({ name: oneLine(group.key ?? 'unknown', LONGEST_KEY), ...usageTexts(group) })),
    { name: 'Total', style: 'bold', ...usageTexts(total) },
  ];
  const column = (title: string, field: Exclude<keyof Row, 'style'>): Column<Row> => ({
    title: title.toUpperCase(),
    alignRight: field !== 'name',
    cell: (row) => [[row[field], row.style]],
  });
  const columns = [
    { ...column(by, 'name'), shrinksTo: 12 },
    column('tasks', 'tasks'),
    { ...column('tokens in', 'input'), optional: true },
    { ...column('tokens out', 'output'), optional: true },
    column('cost', 'cost'),
  ];
  const gaps = usageGaps(total).join(' ');
  return [...table(rows, columns, screen), ...(gaps ? ['', ...paragraph(gaps, '', screen)] : [])];
}
