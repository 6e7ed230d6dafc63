// The operations of the HTTP API under /api, apart from those in approvals.ts and review.ts.
// Most are one call of the `DelegationApi`.

import { Hono } from 'hono';
import { type SSEStreamingApi, streamSSE } from 'hono/streaming';
import { z } from 'zod';
import { errandHome } from '../config/home.ts';
import { listProjects } from '../config/projects.ts';
import type { DelegationApi, LogQuery } from '../core/delegation.ts';
import { parseDuration } from '../core/duration.ts';
import { describeError, ErrandError } from '../core/errors.ts';
import type * as Core from '../core/events.ts';
import { isLive } from '../core/outcome.ts';
import { APPROVAL_OPERATIONS } from './approvals.ts';
import { openApiDocument } from './openapi.ts';
import { commaSeparated, operation, type ServerContext, validate, wholeNumber } from './operation.ts';
import { REVIEW_OPERATIONS } from './review.ts';
import { Affected, BatchOutcome, Receipt, Status } from './schemas/outcomes.ts';
import { AskRequest, DelegateRequest, ResumeRequest, RunRequest, SteerRequest, Wait } from './schemas/requests.ts';
import { Subagent } from './schemas/subagents.ts';
import { Usage, UsageQuery } from './schemas/usage.ts';
import { AttachCommand, LogEntry, Projects, TaskDetail, TaskPage, Timeline, Workstate } from './schemas/views.ts';

const PAGE_SIZE = 200;
const POLL_MS = 150;
const KEEP_ALIVE_MS = 10_000;
const MAX_TAIL = 10_000;

const SUBMISSION = { kind: 'submission', response: Receipt } as const;

const HistoryQuery = z.strictObject({
  search: z.string().max(1000).describe('Words in the goal, name, answer or error, or the start of an id.').optional(),
  status: commaSeparated(Status),
  agent: z.string().optional(),
  project: z.string().optional(),
  before: z.string().describe('Only tasks submitted before this one.').optional(),
  limit: wholeNumber(1, 10_000).describe(`Default: ${PAGE_SIZE}.`),
});

const OutcomeQuery = z.strictObject({
  wait: Wait,
  until: z.enum(['all', 'any']).optional(),
});

const LOG_PARAMETERS = {
  descendants: z.stringbool().optional().describe('With the entries of the tasks that they started.'),
  after: wholeNumber(0).describe('Only entries with a higher `seq`.'),
  tail: wholeNumber(0, MAX_TAIL).describe('Begin with this many of the latest entries.'),
};

const START_OPERATIONS = [
  operation(
    {
      ...SUBMISSION,
      name: 'delegate',
      route: 'POST /tasks',
      summary: 'Start a task or a batch',
      body: DelegateRequest,
    },
    ({ delegation, body, key }) => delegation.delegate(body, { key }),
  ),
  operation(
    { ...SUBMISSION, name: 'run', route: 'POST /runs', summary: 'Start a lead agent', body: RunRequest },
    ({ delegation, body, key }) => delegation.run(body, { key }),
  ),
  operation(
    { ...SUBMISSION, name: 'ask', route: 'POST /asks', summary: 'Ask a named agent', body: AskRequest },
    ({ delegation, body, key }) => delegation.ask(body, { key }),
  ),
  operation(
    {
      ...SUBMISSION,
      name: 'resume',
      route: 'POST /tasks/{id}/resume',
      summary: 'Continue an ended task, or what did not complete of a batch',
      body: ResumeRequest,
    },
    ({ delegation, id, body, key }) => delegation.resume({ ...body, id }, { key }),
  ),
];

const READ_OPERATIONS = [
  operation(
    { name: 'list', route: 'GET /tasks', summary: 'Tasks, newest first', query: HistoryQuery, response: TaskPage },
    async ({ delegation, query: { limit = PAGE_SIZE, ...filters } }) => {
      // One task more than the limit is read, to learn whether there is a next page.
      const found = await delegation.list({ ...filters, all: true, signs: true, limit: limit + 1 });
      const tasks = found.toReversed().slice(0, limit);
      const next = found.length > limit ? tasks.at(-1)?.task_id : undefined;
      return { tasks, next: next ?? null };
    },
  ),
  operation(
    {
      name: 'now',
      route: 'GET /now',
      summary: 'Every live tree of tasks',
      query: z.strictObject({ recent: wholeNumber(0, 1000).describe('Also this many of the trees that ended last.') }),
      response: Timeline,
    },
    async ({ delegation, query }) => ({ tasks: await delegation.list({ ...query, signs: true }), now: Date.now() }),
  ),
  operation(
    { name: 'detail', route: 'GET /tasks/{id}', summary: 'One task, whole', response: TaskDetail },
    ({ delegation, id }) => delegation.detail(id),
  ),
  operation(
    {
      name: 'tree',
      route: 'GET /tasks/{id}/tree',
      summary: 'A task or batch with its descendants',
      response: Timeline,
    },
    async ({ delegation, id }) => ({ tasks: await delegation.list({ ids: [id], signs: true }), now: Date.now() }),
  ),
  operation(
    {
      name: 'outcome',
      route: 'GET /tasks/{id}/outcome',
      summary: 'The outcomes of a task or batch, when ready or as they stand',
      query: OutcomeQuery,
      response: BatchOutcome,
    },
    ({ delegation, id, query: { wait, until }, context }) =>
      wait === undefined
        ? delegation.show([id])
        : delegation.wait([id], { until, timeoutMs: parseDuration(wait, 'wait'), signal: context.req.raw.signal }),
  ),
  operation(
    {
      name: 'agents',
      route: 'GET /agents',
      summary: 'Every address with its workstate',
      response: z.object({ agents: z.array(Workstate) }),
    },
    async ({ delegation }) => ({ agents: await delegation.agents() }),
  ),
  operation(
    {
      name: 'subagents',
      route: 'GET /subagents',
      summary: 'The names that `agent` can have, those of subagent files included',
      response: z.object({ subagents: z.array(Subagent) }),
    },
    async ({ delegation }) => ({ subagents: await delegation.subagents() }),
  ),
  operation(
    { name: 'usage', route: 'GET /usage', summary: 'Tokens and cost, added up', query: UsageQuery, response: Usage },
    ({ delegation, query }) => delegation.usage(query),
  ),
  operation(
    { name: 'projects', route: 'GET /projects', summary: 'The registered projects', response: Projects },
    async ({ cwd, env }) => ({ cwd, projects: await listProjects({ home: errandHome(env) }) }),
  ),
];

const LOG_OPERATIONS = [
  operation(
    {
      name: 'logs',
      route: 'GET /tasks/{id}/logs',
      summary: 'The transcript so far, 1,000 entries at a time',
      query: z.strictObject(LOG_PARAMETERS),
      response: z.object({ entries: z.array(LogEntry) }),
    },
    async ({ delegation, id, query: { tail, ...query } }) => ({
      entries: await delegation.logs({ ...query, ids: [id], tail: tail !== undefined, limit: tail }),
    }),
  ),
  operation(
    {
      name: 'events',
      route: 'GET /events',
      summary: 'Transcript entries as they are written',
      kind: 'stream',
      query: z.strictObject({ ids: commaSeparated(z.string()).describe('Default: every task.'), ...LOG_PARAMETERS }),
      response: LogEntry,
    },
    async ({ delegation, query: { tail, ...query }, context }) => {
      const lastEventId = validate(wholeNumber(0), context.req.header('Last-Event-ID'), 'Last-Event-ID');
      // This read comes before the stream opens, even without `tail`, so that a wrong id is refused with an HTTP
      // status.
      const [oldest, ...newer] = await delegation.logs({ ...query, tail: true, limit: (tail ?? 0) + 1 });
      const beforeTail = newer.length === tail ? oldest?.seq : undefined;
      const after = lastEventId ?? beforeTail ?? query.after ?? 0;
      return streamSSE(context, (stream) =>
        streamEntries(delegation, { ...query, after }, stream).catch((error: unknown) =>
          stream.writeSSE({ event: 'refusal', data: JSON.stringify({ error: describeError(error) }) }),
        ),
      );
    },
  ),
];

const CONTROL_OPERATIONS = [
  operation(
    {
      name: 'steer',
      route: 'POST /tasks/{id}/steer',
      summary: 'Redirect a live task',
      body: SteerRequest,
      response: Affected,
    },
    ({ delegation, id, body }) => delegation.steer(id, body.text),
  ),
  operation(
    {
      name: 'attachCommand',
      route: 'POST /tasks/{id}/attach-command',
      summary: "The command that opens an ended task's conversation in its agent's own interface",
      response: AttachCommand,
    },
    ({ delegation, id }) => delegation.attachCommand(id),
  ),
  operation(
    { name: 'stop', route: 'POST /tasks/{id}/stop', summary: 'End a task and its descendants', response: Affected },
    ({ delegation, id }) => delegation.stop([id]),
  ),
];

const OPERATIONS = [
  ...START_OPERATIONS,
  ...READ_OPERATIONS,
  ...LOG_OPERATIONS,
  ...CONTROL_OPERATIONS,
  ...APPROVAL_OPERATIONS,
  ...REVIEW_OPERATIONS,
];

export function apiRoutes(serverContext: () => ServerContext): Hono {
  const api = new Hono();
  for (const { method, path, respond } of OPERATIONS) {
    api.on(method, path.replace('{id}', ':id'), (context) => respond(serverContext(), context));
  }
  api.get('/openapi.json', (context) => context.json(openApiDocument(OPERATIONS)));
  return api.all('*', ({ req }) => {
    throw new ErrandError('not_found', `There is no ${req.method} ${req.path}. See /api/openapi.json.`);
  });
}

/**
 * Sends transcript entries as server-sent events. Each stream reads the store at its client's pace, so a slow client
 * misses nothing and the server buffers nothing for it.
 */
async function streamEntries(
  delegation: DelegationApi,
  query: LogQuery & { after: number },
  stream: SSEStreamingApi,
): Promise<void> {
  let { after } = query;
  let idleMs = 0;
  await stream.write(`retry: 1000\nid: ${after}\n\n`);
  for (let ended = false; !stream.aborted; ) {
    const entries = await delegation.logs({ ...query, after });
    after = entries.at(-1)?.seq ?? after;
    if (entries.length > 0) {
      await stream.write(entries.map(eventOf).join(''));
    } else if (ended) {
      return stream.writeSSE({ event: 'end', data: '{}' });
    } else if (query.ids !== undefined) {
      // The loop reads once more after the tasks have ended, so that their last entries are never missed.
      const tasks = await delegation.list({ ids: query.ids });
      ended = !tasks.some(({ status }) => isLive(status));
    }
    // Sleeping for 0 ms lets other requests be served while a long backlog is sent.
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
