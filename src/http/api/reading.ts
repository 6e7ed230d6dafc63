import { z } from 'zod';
import { parseDuration } from '../../config/duration.ts';
import { errandHome } from '../../config/home.ts';
import { listProjects } from '../../config/projects.ts';
import { BatchOutcome, Status } from '../schemas/outcomes.ts';
import { commaSeparated, wholeNumber } from '../schemas/parameters.ts';
import { Changes, Projects, TaskDetail, TaskPage, Timeline, Workstate } from '../schemas/views.ts';
import { changesOf } from './changes.ts';
import { operation } from './operation.ts';

const PAGE_SIZE = 200;

const HistoryQuery = z.strictObject({
  search: z.string().max(1000).describe('Text in the goal, the name or the error, or the start of an id.').optional(),
  status: commaSeparated(Status),
  agent: z.string().optional(),
  project: z.string().optional(),
  before: z.string().describe('Only tasks submitted before this one.').optional(),
  limit: wholeNumber(1, 10_000).describe(`Default: ${PAGE_SIZE}.`),
});

const OutcomeQuery = z.strictObject({
  wait: z.string().describe('How long to wait for the end, such as `30s`. A lapse harms nothing.').optional(),
  until: z.enum(['all', 'any']).optional(),
});

export const READING = [
  operation(
    { name: 'list', route: 'GET /tasks', summary: 'Tasks, newest first', query: HistoryQuery, reply: TaskPage },
    async ({ errand, query: { limit = PAGE_SIZE, ...filters } }) => {
      const found = (await errand.list({ ...filters, all: true, signs: true, limit: limit + 1 })).reverse();
      return { tasks: found.slice(0, limit), next: found.length > limit ? (found[limit - 1]?.task_id ?? null) : null };
    },
  ),
  operation(
    {
      name: 'now',
      route: 'GET /now',
      summary: 'Every live tree of tasks',
      query: z.strictObject({ recent: wholeNumber(0, 1000).describe('Also this many of the trees that ended last.') }),
      reply: Timeline,
    },
    async ({ errand, query }) => ({ tasks: await errand.list({ ...query, signs: true }), now: Date.now() }),
  ),
  operation(
    { name: 'detail', route: 'GET /tasks/{id}', summary: 'One task, whole', reply: TaskDetail },
    ({ errand, id }) => errand.detail(id),
  ),
  operation(
    { name: 'tree', route: 'GET /tasks/{id}/tree', summary: 'A task or batch with its descendants', reply: Timeline },
    async ({ errand, id }) => ({ tasks: await errand.list({ ids: [id], signs: true }), now: Date.now() }),
  ),
  operation(
    {
      name: 'outcome',
      route: 'GET /tasks/{id}/outcome',
      summary: 'The outcomes of a task or batch, when ready or as they stand',
      query: OutcomeQuery,
      reply: BatchOutcome,
    },
    ({ errand, id, query: { wait, until }, context }) =>
      wait === undefined
        ? errand.show([id])
        : errand.wait([id], { until, timeoutMs: parseDuration(wait, 'wait'), signal: context.req.raw.signal }),
  ),
  operation(
    { name: 'diff', route: 'GET /tasks/{id}/diff', summary: "The diff of one task's files", reply: Changes },
    ({ id, ...site }) => changesOf(id, site),
  ),
  operation(
    {
      name: 'agents',
      route: 'GET /agents',
      summary: 'Every address with its workstate',
      reply: z.object({ agents: z.array(Workstate) }),
    },
    async ({ errand }) => ({ agents: await errand.agents() }),
  ),
  operation(
    { name: 'projects', route: 'GET /projects', summary: 'The registered projects', reply: Projects },
    async ({ cwd, env }) => ({ cwd, projects: await listProjects({ home: errandHome(env) }) }),
  ),
];
