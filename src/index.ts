export type { Access } from './core/access.ts';
export { ErrandError, type ErrorCode } from './core/errors.ts';
export type { LogEntry } from './core/events.ts';
export type { BatchOutcome, ExitReason, Outcome, Report, Status, Tokens } from './core/outcome.ts';
export type { CallOptions, DelegateRequest, Duration, RunRequest, TaskOptions, TaskRequest } from './core/requests.ts';
export type { TaskSummary, Workstate, WorktreeResult } from './core/views.ts';
export { createErrand } from './library/create-errand.ts';
export type { AgentTool, Errand, ErrandOptions, FollowOptions, StartOptions } from './library/types.ts';
