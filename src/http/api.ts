import { Hono } from 'hono';
import { type SSEStreamingApi, streamSSE } from 'hono/streaming';
import { z } from 'zod';
import { errandHome } from '../config/home.ts';
import { listProjects } from '../config/projects.ts';
import type { Delegation, LogQuery } from '../core/delegation.ts';
import { parseDuration } from '../core/duration.ts';
import { codeOf, ErrandError, refusalOf } from '../core/errors.ts';
import type * as Core from '../core/events.ts';
import { isLive } from '../core/outcome.ts';
import { diffUncommitted } from '../workspace/git/uncommitted.ts';
import { openApiDocument } from './openapi.ts';
import { operation, type ServerContext, validate } from './operation.ts';
import { Affected, BatchOutcome, Receipt, Status } from './schemas/outcomes.ts';
import { AskRequest, DelegateRequest, ResumeRequest, RunRequest, SteerRequest } from './schemas/requests.ts';
import {
  Changes,
  LogEntry,
  Projects,
  TaskDetail,
  TaskPage,
  Timeline,
  Workstate,
  WorktreeResults,
} from './schemas/views.ts';

const SUBMISSION = { kind: 'submission', reply: Receipt } as const;

const START_OPERATIONS = [
  operation(
    {
      ...SUBMISSION,
      name: 'delegate',
      route: 'POST /tasks',
      summary: 'Start a task or a batch',
      body: DelegateRequest,
    },
    ({ errand, body, key }) => errand.delegate(body, { key }),
  ),
  operation(
    { ...SUBMISSION, name: 'run', route: 'POST /runs', summary: 'Start a lead agent', body: RunRequest },
    ({ errand, body, key }) => errand.run(body, { key }),
  ),
  operation(
    { ...SUBMISSION, name: 'ask', route: 'POST /asks', summary: 'Ask a named agent', body: AskRequest },
    ({ errand, body, key }) => errand.ask(body, { key }),
  ),
  operation(
    {
      ...SUBMISSION,
      name: 'resume',
      route: 'POST /tasks/{id}/resume',
      summary: 'Continue an ended task, or what did not complete of a batch',
      body: ResumeRequest,
    },
    ({ errand, id, body, key }) => errand.resume({ ...body, id }, { key }),
  ),
];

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

const READ_OPERATIONS = [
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

const POLL_MS = 150;
const KEEP_ALIVE_MS = 10_000;
const MAX_TAIL = 10_000;

const LOG_PARAMETERS = {
  descendants: z.stringbool().optional().describe('With the entries of the tasks that they started.'),
  after: wholeNumber(0).describe('Only entries with a higher `seq`.'),
  tail: wholeNumber(0, MAX_TAIL).describe('Begin with this many of the latest entries.'),
};

const LOG_OPERATIONS = [
  operation(
    {
      name: 'logs',
      route: 'GET /tasks/{id}/logs',
      summary: 'The transcript so far, 1,000 entries at a time',
      query: z.strictObject(LOG_PARAMETERS),
      reply: z.object({ entries: z.array(LogEntry) }),
    },
    async ({ errand, id, query: { tail, ...query } }) => ({
      entries: await errand.logs({ ...query, ids: [id], tail: tail !== undefined, limit: tail }),
    }),
  ),
  operation(
    {
      name: 'events',
      route: 'GET /events',
      summary: 'Transcript entries as they are written',
      kind: 'stream',
      query: z.strictObject({ ids: commaSeparated(z.string()).describe('Default: every task.'), ...LOG_PARAMETERS }),
      reply: LogEntry,
    },
    async ({ errand, query: { tail, ...query }, context }) => {
      const resumed = validate(wholeNumber(0), context.req.header('Last-Event-ID'), 'Last-Event-ID');
      // Read before the stream opens, so that a wrong id is refused with a status.
      const [beforeTail, ...rest] = await errand.logs({ ...query, tail: true, limit: (tail ?? 0) + 1 });
      const after = resumed ?? (rest.length === tail ? beforeTail?.seq : undefined) ?? query.after ?? 0;
      return streamSSE(context, (stream) =>
        streamEntries(errand, { ...query, after }, stream).catch((error: unknown) =>
          stream.writeSSE({ event: 'refusal', data: JSON.stringify({ error: refusalOf(error) }) }),
        ),
      );
    },
  ),
];

/** Each stream reads the store at its client's pace, so a slow client misses nothing and holds no memory here. */
async function streamEntries(
  errand: Delegation,
  query: LogQuery & { after: number },
  stream: SSEStreamingApi,
): Promise<void> {
  let { after } = query;
  let idleMs = 0;
  await stream.write(`retry: 1000\nid: ${after}\n\n`);
  for (let ended = false; !stream.aborted; ) {
    const entries = await errand.logs({ ...query, after });
    after = entries.at(-1)?.seq ?? after;
    if (entries.length > 0) await stream.write(entries.map(eventOf).join(''));
    else if (ended) return stream.writeSSE({ event: 'end', data: '{}' });
    // One more read follows, so that the entries of a task's last moment are never missed.
    else
      ended = query.ids !== undefined && !(await errand.list({ ids: query.ids })).some(({ status }) => isLive(status));
    // Even a long backlog leaves turns for other requests.
    await stream.sleep(entries.length > 0 || ended ? 0 : POLL_MS);
    idleMs = entries.length > 0 ? 0 : idleMs + POLL_MS;
    if (idleMs < KEEP_ALIVE_MS) continue;
    idleMs = 0;
    await stream.write(': still here\n\n');
  }
}

function eventOf(entry: Core.LogEntry): string {
  return `id: ${entry.seq}\ndata: ${JSON.stringify(entry)}\n\n`;
}

const CONTROL_OPERATIONS = [
  operation(
    {
      name: 'steer',
      route: 'POST /tasks/{id}/steer',
      summary: 'Redirect a live task',
      body: SteerRequest,
      reply: Affected,
    },
    ({ errand, id, body }) => errand.steer(id, body.text),
  ),
  operation(
    { name: 'stop', route: 'POST /tasks/{id}/stop', summary: 'End a task and its descendants', reply: Affected },
    ({ errand, id }) => errand.stop([id]),
  ),
  operation(
    { name: 'merge', route: 'POST /tasks/{id}/merge', summary: "Apply a worktree's changes", reply: WorktreeResults },
    async ({ errand, id }) => ({ results: await errand.merge(id) }),
  ),
  operation(
    { name: 'discard', route: 'POST /tasks/{id}/discard', summary: 'Delete a worktree', reply: WorktreeResults },
    async ({ errand, id }) => ({ results: await errand.discard(id) }),
  ),
];

const OPERATIONS = [...START_OPERATIONS, ...READ_OPERATIONS, ...LOG_OPERATIONS, ...CONTROL_OPERATIONS];

export function apiRoutes(site: () => ServerContext): Hono {
  const api = new Hono();
  for (const { method, path, answer } of OPERATIONS) {
    api.on(method, path.replace('{id}', ':id'), (context) => answer(site(), context));
  }
  api.get('/openapi.json', (context) => context.json(openApiDocument(OPERATIONS)));
  return api.all('*', ({ req }) => {
    throw new ErrandError('not_found', `There is no ${req.method} ${req.path}. See /api/openapi.json.`);
  });
}

/** The diff of a task's worktree, or for a task that worked in place, of the files that it was measured to modify. */
async function changesOf(id: string, { errand, env }: ServerContext): Promise<z.infer<typeof Changes>> {
  const { task_id, cwd, outcome } = await errand.detail(id);
  const [worktree] = await errand.diff(task_id).catch((error: unknown) => {
    if (codeOf(error) === 'wrong_state') return [];
    throw error;
  });
  if (worktree) return { source: 'worktree', diff: worktree.diff ?? '', message: worktree.message ?? null };
  // Files of the same names here are not the ones that it changed.
  if (outcome.worker)
    return { source: 'folder', diff: '', message: `These files are on the worker ${outcome.worker}.` };

  const diff = await diffUncommitted(cwd, [...outcome.files_modified, ...(outcome.files_maybe_modified ?? [])], env);
  const message = diff === undefined ? `There is no diff, since ${cwd} is not in a git checkout.` : null;
  return { source: 'folder', diff: diff ?? '', message };
}

function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER) {
  return z.coerce.number('expected a whole number').int().min(least).max(most).optional();
}

function commaSeparated<Item extends string>(item: z.ZodType<Item>) {
  return z.preprocess((text) => String(text).split(','), z.array(item)).optional();
}
