import { z } from 'zod';
import type { SubagentListing } from '../../core/task.ts';
import { textOrNull } from './outcomes.ts';
import type { Shape } from './shape.ts';

export const Subagent = z
  .object({
    name: z.string(),
    description: textOrNull,
    file: textOrNull.describe('The subagent file that describes it, if one does.'),
    runs_on: textOrNull.describe('The kind of agent that would do its tasks.'),
    model: textOrNull,
    read_only: z.boolean(),
    problem: textOrNull.describe('Why it cannot be used.'),
  } satisfies Shape<SubagentListing>)
  .meta({ id: 'Subagent' });
