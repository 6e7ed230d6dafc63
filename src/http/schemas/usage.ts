import { z } from 'zod';
import type * as Core from '../../core/usage.ts';
import { USAGE_GROUPINGS } from '../../core/usage.ts';
import { figure, Tokens, textOrNull } from './outcomes.ts';
import type { Shape } from './shape.ts';

const Grouping = z.enum(USAGE_GROUPINGS);

export const UsageQuery = z.strictObject({
  since: z.string().describe('Only live tasks and those that ended this recently, such as `7d`.').optional(),
  by: Grouping.describe('Default: `agent`.').optional(),
} satisfies Shape<Core.UsageQuery>);

const TOTALS = {
  tasks: z.int(),
  tokens: Tokens,
  cost_usd: figure.describe('`null` if the cost of any of the tasks is unknown.'),
  known_cost_usd: z.number().describe('The sum of the costs that are known.'),
  tasks_without_cost: z.int(),
  tasks_without_tokens: z.int().describe('The tasks that have worked and are missing from `tokens`.'),
} satisfies Shape<Core.UsageTotals>;

const key = textOrNull.describe("The agent, the model, the project's name or folder, or the server's local day.");

export const Usage = z
  .object({
    by: Grouping,
    total: z.object(TOTALS),
    groups: z.array(z.object({ key, ...TOTALS } satisfies Shape<Core.UsageGroup>)),
  } satisfies Shape<Core.Usage>)
  .meta({ id: 'Usage' });
