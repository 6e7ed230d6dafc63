// A program as a user of the released library may have written it. It is compiled, never run. Only add to it.
import {
  type Access,
  type AgentTool,
  type BatchOutcome,
  type CallOptions,
  createErrand,
  type DelegateRequest,
  type Duration,
  type Errand,
  ErrandError,
  type ErrandOptions,
  type ErrorCode,
  type ExitReason,
  type FollowOptions,
  type LogEntry,
  type Outcome,
  type Report,
  type RunRequest,
  type StartOptions,
  type Status,
  type TaskOptions,
  type TaskRequest,
  type TaskSummary,
  type Tokens,
  type Workstate,
  type WorktreeResult,
} from 'errand';

// Only an object type can be extended, and only a field that is not read-only can be assigned.
interface Review extends TaskRequest {
  reviewer: string;
}

const access: Access = 'read';
const patience: Duration = '10m';
const taskOptions: TaskOptions = { access, inactivity: patience, ceiling: 3600, verify: 'npm test' };
const callOptions: CallOptions = { ...taskOptions, concurrency: 2, sandbox: 'required', env_allow: ['NPM_TOKEN'] };
callOptions.max_depth = 2;
callOptions.env_allow = ['NPM_TOKEN', 'GH_TOKEN'];

const errandOptions: ErrandOptions = { model: 'ollama/qwen3', cwd: '.', trust: true, env: process.env };
const errand: Errand = createErrand(errandOptions);
const following: FollowOptions = { wait: 30, signal: AbortSignal.timeout(1000), onEvent: print };
const starting: StartOptions = { ...following, detach: true, key: 'nightly' };

function print(entry: LogEntry): void {
  if (entry.type === 'text') console.log(entry.seq, entry.task_id, entry.at, entry.text.trim());
}

function describe(outcome: Outcome): string {
  const status: Status = outcome.status;
  const reason: ExitReason | null = outcome.exit_reason;
  const report: Report = outcome.report;
  const tokens: Tokens | null = outcome.tokens;
  outcome.warnings.push('Read by a program');
  if (status === 'blocked' && reason === 'needs_input') return outcome.summary;
  return [...report.did, ...outcome.files_modified, tokens?.input, outcome.worktree?.branch].join('\n');
}

try {
  const review: Review = { goal: 'Review', context: 'src/', name: 'review', reviewer: 'Ada', ...taskOptions };
  const request: DelegateRequest = { tasks: [review, { goal: 'Fix', after: ['review'], worktree: true }] };
  const batch: BatchOutcome = await errand.delegate(request, { ...starting, ...callOptions });
  const ids: string[] = batch.results.map((outcome) => outcome.task_id);
  await errand.delegate({ goal: 'Count', output_schema: { type: 'object', required: ['count'] } });

  const lead: RunRequest = { goal: 'Plan', subagent: 'codex' };
  await errand.run(lead);
  await errand.run('Plan', { max_cost_usd: 2 });
  await errand.ask('Shop/Main', 'Which port?', { new: true });
  await errand.steer(ids[0], 'Be brief');
  await errand.resume(ids[0]);
  await errand.resume(ids[0], 'The first', starting);
  console.log((await errand.wait(ids, { ...following, until: 'any' })).results.map(describe));
  console.log((await errand.show(ids[0])).total_duration_seconds.toFixed(1), (await errand.stop(ids)).batch_id);

  const tasks: TaskSummary[] = await errand.list();
  const agents: Workstate[] = await errand.agents();
  const changes: WorktreeResult[] = [...(await errand.diff(ids[1])), ...(await errand.merge(ids[1]))];
  if (changes.some(({ state }) => state === 'conflict')) await errand.discard(ids[1]);
  const tool: AgentTool = errand.tools().delegate_task;
  const reply: string = await tool.execute({ goal: tasks[0].goal, context: agents[0].address });
  throw new ErrandError('internal', reply, { cause: changes });
} catch (error) {
  const code: ErrorCode | undefined = error instanceof ErrandError ? error.code : undefined;
  if (code !== 'not_found') throw error;
} finally {
  await errand.close();
  await createErrand().close();
}
