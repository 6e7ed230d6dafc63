# Written by `npm run surface`. docs/reliability.md says how to read it.

Access: [gives "full", gives "read", gives "write"]
AgentTool: [gives object]
AgentTool.description: [always there, gives string]
AgentTool.execute: [always there, gives function, needs argument 1]
AgentTool.execute(): [gives a promise, gives string]
AgentTool.execute(argument 1): [takes unknown]
AgentTool.execute(argument 2): [takes object]
AgentTool.execute(argument 2).abortSignal: [takes AbortSignal]
AgentTool.inputSchema: [always there, gives object]
AgentTool.inputSchema.~standard: [always there, gives object]
AgentTool.inputSchema.~standard.jsonSchema: [always there, gives object]
AgentTool.inputSchema.~standard.jsonSchema.input: [always there, gives function]
AgentTool.inputSchema.~standard.jsonSchema.input(): [gives object]
AgentTool.inputSchema.~standard.jsonSchema.input().*: [gives unknown]
AgentTool.inputSchema.~standard.jsonSchema.output: [always there, gives function]
AgentTool.inputSchema.~standard.jsonSchema.output(): [gives object]
AgentTool.inputSchema.~standard.jsonSchema.output().*: [gives unknown]
AgentTool.inputSchema.~standard.validate: [always there, gives function, needs argument 1]
AgentTool.inputSchema.~standard.validate(): [gives object]
AgentTool.inputSchema.~standard.validate().value: [always there, gives unknown]
AgentTool.inputSchema.~standard.validate(argument 1): [takes unknown]
AgentTool.inputSchema.~standard.vendor: [always there, gives string]
AgentTool.inputSchema.~standard.version: [always there, gives 1]
BatchOutcome: [gives object]
BatchOutcome.batch_id: [always there, gives string, may be null]
BatchOutcome.results: [always there, gives array]
BatchOutcome.results[]: [gives Outcome]
BatchOutcome.total_duration_seconds: [always there, gives number]
CallOptions: [takes object]
CallOptions.access: [takes "full", takes "read", takes "write"]
CallOptions.agent: [takes string]
CallOptions.api_key_env: [takes string]
CallOptions.base_url: [takes string]
CallOptions.ceiling: [takes number, takes string]
CallOptions.concurrency: [takes number]
CallOptions.cwd: [takes string]
CallOptions.env_allow: [takes array]
CallOptions.env_allow[]: [takes string]
CallOptions.inactivity: [takes number, takes string]
CallOptions.max_cost_usd: [takes number]
CallOptions.max_depth: [takes number]
CallOptions.max_hops: [takes number]
CallOptions.max_iterations: [takes number]
CallOptions.max_tokens: [takes number]
CallOptions.max_tree_tasks: [takes number]
CallOptions.model: [takes string]
CallOptions.output_schema: [takes object]
CallOptions.output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
CallOptions.output_schema.*[]: [takes false, takes nested values, takes null, takes number, takes string, takes true]
CallOptions.sandbox: [takes "auto", takes "off", takes "required"]
CallOptions.startup: [takes number, takes string]
CallOptions.subagent: [takes string]
CallOptions.tool_inactivity: [takes number, takes string]
CallOptions.verify: [takes false, takes string]
CallOptions.verify_rounds: [takes number]
CallOptions.worktree: [takes false, takes true]
CallOptions.worktree_dependencies: [takes array, takes string]
CallOptions.worktree_dependencies[]: [takes string]
CallOptions.worktree_include: [takes array, takes string]
CallOptions.worktree_include[]: [takes string]
CallOptions.worktree_root: [takes string]
CallOptions.worktree_setup: [takes string]
DelegateRequest: [takes object]
DelegateRequest.access: [takes "full", takes "read", takes "write"]
DelegateRequest.after: [takes array, takes string]
DelegateRequest.after[]: [takes string]
DelegateRequest.agent: [takes string]
DelegateRequest.api_key_env: [takes string]
DelegateRequest.base_url: [takes string]
DelegateRequest.ceiling: [takes number, takes string]
DelegateRequest.concurrency: [takes number]
DelegateRequest.context: [takes string]
DelegateRequest.cwd: [takes string]
DelegateRequest.env_allow: [takes array]
DelegateRequest.env_allow[]: [takes string]
DelegateRequest.goal: [takes string]
DelegateRequest.inactivity: [takes number, takes string]
DelegateRequest.max_cost_usd: [takes number]
DelegateRequest.max_depth: [takes number]
DelegateRequest.max_hops: [takes number]
DelegateRequest.max_iterations: [takes number]
DelegateRequest.max_tokens: [takes number]
DelegateRequest.max_tree_tasks: [takes number]
DelegateRequest.model: [takes string]
DelegateRequest.name: [takes string]
DelegateRequest.output_schema: [takes object]
DelegateRequest.output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
DelegateRequest.output_schema.*[]:
  [takes false, takes nested values, takes null, takes number, takes string, takes true]
DelegateRequest.sandbox: [takes "auto", takes "off", takes "required"]
DelegateRequest.startup: [takes number, takes string]
DelegateRequest.subagent: [takes string]
DelegateRequest.tasks: [takes array]
DelegateRequest.tasks[]: [takes TaskRequest]
DelegateRequest.tool_inactivity: [takes number, takes string]
DelegateRequest.verify: [takes false, takes string]
DelegateRequest.verify_rounds: [takes number]
DelegateRequest.worktree: [takes false, takes true]
DelegateRequest.worktree_dependencies: [takes array, takes string]
DelegateRequest.worktree_dependencies[]: [takes string]
DelegateRequest.worktree_include: [takes array, takes string]
DelegateRequest.worktree_include[]: [takes string]
DelegateRequest.worktree_root: [takes string]
DelegateRequest.worktree_setup: [takes string]
Duration: [takes number, takes string]
Errand: [gives object]
Errand.agents: [always there, gives function]
Errand.agents(): [gives a promise, gives array]
Errand.agents()[]: [gives Workstate]
Errand.ask: [always there, gives function, needs argument 1, needs argument 2]
Errand.ask(): [gives BatchOutcome, gives a promise]
Errand.ask(argument 1): [takes string]
Errand.ask(argument 2): [takes string]
Errand.ask(argument 3): [takes object]
Errand.ask(argument 3).access: [takes "full", takes "read", takes "write"]
Errand.ask(argument 3).agent: [takes string]
Errand.ask(argument 3).api_key_env: [takes string]
Errand.ask(argument 3).base_url: [takes string]
Errand.ask(argument 3).ceiling: [takes number, takes string]
Errand.ask(argument 3).concurrency: [takes number]
Errand.ask(argument 3).cwd: [takes string]
Errand.ask(argument 3).detach: [takes false, takes true]
Errand.ask(argument 3).env_allow: [takes array]
Errand.ask(argument 3).env_allow[]: [takes string]
Errand.ask(argument 3).inactivity: [takes number, takes string]
Errand.ask(argument 3).key: [takes string]
Errand.ask(argument 3).max_cost_usd: [takes number]
Errand.ask(argument 3).max_depth: [takes number]
Errand.ask(argument 3).max_hops: [takes number]
Errand.ask(argument 3).max_iterations: [takes number]
Errand.ask(argument 3).max_tokens: [takes number]
Errand.ask(argument 3).max_tree_tasks: [takes number]
Errand.ask(argument 3).model: [takes string]
Errand.ask(argument 3).new: [takes false, takes true]
Errand.ask(argument 3).onEvent: [takes function]
Errand.ask(argument 3).onEvent(): [takes void]
Errand.ask(argument 3).onEvent(argument 1): [gives LogEntry]
Errand.ask(argument 3).output_schema: [takes object]
Errand.ask(argument 3).output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.ask(argument 3).output_schema.*[]:
  [takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.ask(argument 3).sandbox: [takes "auto", takes "off", takes "required"]
Errand.ask(argument 3).signal: [takes AbortSignal]
Errand.ask(argument 3).startup: [takes number, takes string]
Errand.ask(argument 3).subagent: [takes string]
Errand.ask(argument 3).tool_inactivity: [takes number, takes string]
Errand.ask(argument 3).verify: [takes false, takes string]
Errand.ask(argument 3).verify_rounds: [takes number]
Errand.ask(argument 3).wait: [takes number, takes string]
Errand.ask(argument 3).worktree: [takes false, takes true]
Errand.ask(argument 3).worktree_dependencies: [takes array, takes string]
Errand.ask(argument 3).worktree_dependencies[]: [takes string]
Errand.ask(argument 3).worktree_include: [takes array, takes string]
Errand.ask(argument 3).worktree_include[]: [takes string]
Errand.ask(argument 3).worktree_root: [takes string]
Errand.ask(argument 3).worktree_setup: [takes string]
Errand.close: [always there, gives function]
Errand.close(): [gives a promise, gives void]
Errand.delegate: [always there, gives function, needs argument 1]
Errand.delegate(): [gives BatchOutcome, gives a promise]
Errand.delegate(argument 1): [takes DelegateRequest]
Errand.delegate(argument 2): [takes object]
Errand.delegate(argument 2).access: [takes "full", takes "read", takes "write"]
Errand.delegate(argument 2).agent: [takes string]
Errand.delegate(argument 2).api_key_env: [takes string]
Errand.delegate(argument 2).base_url: [takes string]
Errand.delegate(argument 2).ceiling: [takes number, takes string]
Errand.delegate(argument 2).concurrency: [takes number]
Errand.delegate(argument 2).cwd: [takes string]
Errand.delegate(argument 2).detach: [takes false, takes true]
Errand.delegate(argument 2).env_allow: [takes array]
Errand.delegate(argument 2).env_allow[]: [takes string]
Errand.delegate(argument 2).inactivity: [takes number, takes string]
Errand.delegate(argument 2).key: [takes string]
Errand.delegate(argument 2).max_cost_usd: [takes number]
Errand.delegate(argument 2).max_depth: [takes number]
Errand.delegate(argument 2).max_hops: [takes number]
Errand.delegate(argument 2).max_iterations: [takes number]
Errand.delegate(argument 2).max_tokens: [takes number]
Errand.delegate(argument 2).max_tree_tasks: [takes number]
Errand.delegate(argument 2).model: [takes string]
Errand.delegate(argument 2).onEvent: [takes function]
Errand.delegate(argument 2).onEvent(): [takes void]
Errand.delegate(argument 2).onEvent(argument 1): [gives LogEntry]
Errand.delegate(argument 2).output_schema: [takes object]
Errand.delegate(argument 2).output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.delegate(argument 2).output_schema.*[]:
  [takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.delegate(argument 2).sandbox: [takes "auto", takes "off", takes "required"]
Errand.delegate(argument 2).signal: [takes AbortSignal]
Errand.delegate(argument 2).startup: [takes number, takes string]
Errand.delegate(argument 2).subagent: [takes string]
Errand.delegate(argument 2).tool_inactivity: [takes number, takes string]
Errand.delegate(argument 2).verify: [takes false, takes string]
Errand.delegate(argument 2).verify_rounds: [takes number]
Errand.delegate(argument 2).wait: [takes number, takes string]
Errand.delegate(argument 2).worktree: [takes false, takes true]
Errand.delegate(argument 2).worktree_dependencies: [takes array, takes string]
Errand.delegate(argument 2).worktree_dependencies[]: [takes string]
Errand.delegate(argument 2).worktree_include: [takes array, takes string]
Errand.delegate(argument 2).worktree_include[]: [takes string]
Errand.delegate(argument 2).worktree_root: [takes string]
Errand.delegate(argument 2).worktree_setup: [takes string]
Errand.diff: [always there, gives function, needs argument 1]
Errand.diff(): [gives a promise, gives array]
Errand.diff()[]: [gives WorktreeResult]
Errand.diff(argument 1): [takes string]
Errand.discard: [always there, gives function, needs argument 1]
Errand.discard(): [gives a promise, gives array]
Errand.discard()[]: [gives WorktreeResult]
Errand.discard(argument 1): [takes string]
Errand.list: [always there, gives function]
Errand.list(): [gives a promise, gives array]
Errand.list()[]: [gives TaskSummary]
Errand.merge: [always there, gives function, needs argument 1]
Errand.merge(): [gives a promise, gives array]
Errand.merge()[]: [gives WorktreeResult]
Errand.merge(argument 1): [takes string]
Errand.resume: [always there, gives function, needs argument 1]
Errand.resume(): [gives BatchOutcome, gives a promise]
Errand.resume(argument 1): [takes string]
Errand.resume(argument 2): [takes string]
Errand.resume(argument 3): [takes object]
Errand.resume(argument 3).access: [takes "full", takes "read", takes "write"]
Errand.resume(argument 3).agent: [takes string]
Errand.resume(argument 3).api_key_env: [takes string]
Errand.resume(argument 3).base_url: [takes string]
Errand.resume(argument 3).ceiling: [takes number, takes string]
Errand.resume(argument 3).concurrency: [takes number]
Errand.resume(argument 3).cwd: [takes string]
Errand.resume(argument 3).detach: [takes false, takes true]
Errand.resume(argument 3).env_allow: [takes array]
Errand.resume(argument 3).env_allow[]: [takes string]
Errand.resume(argument 3).inactivity: [takes number, takes string]
Errand.resume(argument 3).key: [takes string]
Errand.resume(argument 3).max_cost_usd: [takes number]
Errand.resume(argument 3).max_depth: [takes number]
Errand.resume(argument 3).max_hops: [takes number]
Errand.resume(argument 3).max_iterations: [takes number]
Errand.resume(argument 3).max_tokens: [takes number]
Errand.resume(argument 3).max_tree_tasks: [takes number]
Errand.resume(argument 3).model: [takes string]
Errand.resume(argument 3).onEvent: [takes function]
Errand.resume(argument 3).onEvent(): [takes void]
Errand.resume(argument 3).onEvent(argument 1): [gives LogEntry]
Errand.resume(argument 3).output_schema: [takes object]
Errand.resume(argument 3).output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.resume(argument 3).output_schema.*[]:
  [takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.resume(argument 3).sandbox: [takes "auto", takes "off", takes "required"]
Errand.resume(argument 3).signal: [takes AbortSignal]
Errand.resume(argument 3).startup: [takes number, takes string]
Errand.resume(argument 3).subagent: [takes string]
Errand.resume(argument 3).tool_inactivity: [takes number, takes string]
Errand.resume(argument 3).verify: [takes false, takes string]
Errand.resume(argument 3).verify_rounds: [takes number]
Errand.resume(argument 3).wait: [takes number, takes string]
Errand.resume(argument 3).worktree: [takes false, takes true]
Errand.resume(argument 3).worktree_dependencies: [takes array, takes string]
Errand.resume(argument 3).worktree_dependencies[]: [takes string]
Errand.resume(argument 3).worktree_include: [takes array, takes string]
Errand.resume(argument 3).worktree_include[]: [takes string]
Errand.resume(argument 3).worktree_root: [takes string]
Errand.resume(argument 3).worktree_setup: [takes string]
Errand.run: [always there, gives function, needs argument 1]
Errand.run(): [gives BatchOutcome, gives a promise]
Errand.run(argument 1): [takes RunRequest, takes string]
Errand.run(argument 2): [takes object]
Errand.run(argument 2).access: [takes "full", takes "read", takes "write"]
Errand.run(argument 2).agent: [takes string]
Errand.run(argument 2).api_key_env: [takes string]
Errand.run(argument 2).base_url: [takes string]
Errand.run(argument 2).ceiling: [takes number, takes string]
Errand.run(argument 2).concurrency: [takes number]
Errand.run(argument 2).cwd: [takes string]
Errand.run(argument 2).detach: [takes false, takes true]
Errand.run(argument 2).env_allow: [takes array]
Errand.run(argument 2).env_allow[]: [takes string]
Errand.run(argument 2).inactivity: [takes number, takes string]
Errand.run(argument 2).key: [takes string]
Errand.run(argument 2).max_cost_usd: [takes number]
Errand.run(argument 2).max_depth: [takes number]
Errand.run(argument 2).max_hops: [takes number]
Errand.run(argument 2).max_iterations: [takes number]
Errand.run(argument 2).max_tokens: [takes number]
Errand.run(argument 2).max_tree_tasks: [takes number]
Errand.run(argument 2).model: [takes string]
Errand.run(argument 2).onEvent: [takes function]
Errand.run(argument 2).onEvent(): [takes void]
Errand.run(argument 2).onEvent(argument 1): [gives LogEntry]
Errand.run(argument 2).output_schema: [takes object]
Errand.run(argument 2).output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.run(argument 2).output_schema.*[]:
  [takes false, takes nested values, takes null, takes number, takes string, takes true]
Errand.run(argument 2).sandbox: [takes "auto", takes "off", takes "required"]
Errand.run(argument 2).signal: [takes AbortSignal]
Errand.run(argument 2).startup: [takes number, takes string]
Errand.run(argument 2).subagent: [takes string]
Errand.run(argument 2).tool_inactivity: [takes number, takes string]
Errand.run(argument 2).verify: [takes false, takes string]
Errand.run(argument 2).verify_rounds: [takes number]
Errand.run(argument 2).wait: [takes number, takes string]
Errand.run(argument 2).worktree: [takes false, takes true]
Errand.run(argument 2).worktree_dependencies: [takes array, takes string]
Errand.run(argument 2).worktree_dependencies[]: [takes string]
Errand.run(argument 2).worktree_include: [takes array, takes string]
Errand.run(argument 2).worktree_include[]: [takes string]
Errand.run(argument 2).worktree_root: [takes string]
Errand.run(argument 2).worktree_setup: [takes string]
Errand.show: [always there, gives function, needs argument 1]
Errand.show(): [gives BatchOutcome, gives a promise]
Errand.show(argument 1): [takes array, takes string]
Errand.show(argument 1)[]: [takes string]
Errand.steer: [always there, gives function, needs argument 1, needs argument 2]
Errand.steer(): [gives a promise, gives void]
Errand.steer(argument 1): [takes string]
Errand.steer(argument 2): [takes string]
Errand.stop: [always there, gives function, needs argument 1]
Errand.stop(): [gives BatchOutcome, gives a promise]
Errand.stop(argument 1): [takes array, takes string]
Errand.stop(argument 1)[]: [takes string]
Errand.tools: [always there, gives function]
Errand.tools(): [gives object]
Errand.tools().ask_agent: [always there, gives AgentTool]
Errand.tools().delegate_task: [always there, gives AgentTool]
Errand.wait: [always there, gives function, needs argument 1]
Errand.wait(): [gives BatchOutcome, gives a promise]
Errand.wait(argument 1): [takes array, takes string]
Errand.wait(argument 1)[]: [takes string]
Errand.wait(argument 2): [takes object]
Errand.wait(argument 2).onEvent: [takes function]
Errand.wait(argument 2).onEvent(): [takes void]
Errand.wait(argument 2).onEvent(argument 1): [gives LogEntry]
Errand.wait(argument 2).signal: [takes AbortSignal]
Errand.wait(argument 2).until: [takes "all", takes "any"]
Errand.wait(argument 2).wait: [takes number, takes string]
ErrandError: [exported at run time, gives object]
ErrandError.cause: [gives unknown]
ErrandError.code:
  [
    always there,
    gives "access_denied",
    gives "agent_unavailable",
    gives "ambiguous_id",
    gives "closed",
    gives "cwd_required",
    gives "cycle",
    gives "depth_exceeded",
    gives "git_failed",
    gives "hops_exceeded",
    gives "internal",
    gives "invalid_input",
    gives "invalid_settings",
    gives "limit_exceeded",
    gives "not_found",
    gives "runner_unreachable",
    gives "store_too_new",
    gives "store_unavailable",
    gives "unknown_agent",
    gives "unsupported",
    gives "untrusted_project",
    gives "wrong_state",
  ]
ErrandError.message: [always there, gives string]
ErrandError.name: [always there, gives "ErrandError"]
ErrandError.stack: [gives string]
ErrandOptions: [takes object]
ErrandOptions.access: [takes "full", takes "read", takes "write"]
ErrandOptions.agent: [takes string]
ErrandOptions.api_key_env: [takes string]
ErrandOptions.base_url: [takes string]
ErrandOptions.builtinTools: [takes false, takes true]
ErrandOptions.ceiling: [takes number, takes string]
ErrandOptions.concurrency: [takes number]
ErrandOptions.cwd: [takes string]
ErrandOptions.env: [takes object]
ErrandOptions.env.*: [takes string]
ErrandOptions.env_allow: [takes array]
ErrandOptions.env_allow[]: [takes string]
ErrandOptions.inactivity: [takes number, takes string]
ErrandOptions.max_cost_usd: [takes number]
ErrandOptions.max_depth: [takes number]
ErrandOptions.max_hops: [takes number]
ErrandOptions.max_iterations: [takes number]
ErrandOptions.max_tokens: [takes number]
ErrandOptions.max_tree_tasks: [takes number]
ErrandOptions.model: [takes LanguageModelV3, takes string]
ErrandOptions.output_schema: [takes object]
ErrandOptions.output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
ErrandOptions.output_schema.*[]: [takes false, takes nested values, takes null, takes number, takes string, takes true]
ErrandOptions.sandbox: [takes "auto", takes "off", takes "required"]
ErrandOptions.startup: [takes number, takes string]
ErrandOptions.subagent: [takes string]
ErrandOptions.tool_inactivity: [takes number, takes string]
ErrandOptions.tools: [takes object]
ErrandOptions.tools.*: [takes object]
ErrandOptions.trust: [takes false, takes true]
ErrandOptions.verify: [takes false, takes string]
ErrandOptions.verify_rounds: [takes number]
ErrandOptions.worktree: [takes false, takes true]
ErrandOptions.worktree_dependencies: [takes array, takes string]
ErrandOptions.worktree_dependencies[]: [takes string]
ErrandOptions.worktree_include: [takes array, takes string]
ErrandOptions.worktree_include[]: [takes string]
ErrandOptions.worktree_root: [takes string]
ErrandOptions.worktree_setup: [takes string]
ErrorCode:
  [
    gives "access_denied",
    gives "agent_unavailable",
    gives "ambiguous_id",
    gives "closed",
    gives "cwd_required",
    gives "cycle",
    gives "depth_exceeded",
    gives "git_failed",
    gives "hops_exceeded",
    gives "internal",
    gives "invalid_input",
    gives "invalid_settings",
    gives "limit_exceeded",
    gives "not_found",
    gives "runner_unreachable",
    gives "store_too_new",
    gives "store_unavailable",
    gives "unknown_agent",
    gives "unsupported",
    gives "untrusted_project",
    gives "wrong_state",
  ]
ExitReason:
  [
    gives "agent_died",
    gives "budget",
    gives "ceiling_active",
    gives "completed",
    gives "dependency_failed",
    gives "gave_up",
    gives "inactivity",
    gives "launch_error",
    gives "looping",
    gives "max_iterations",
    gives "needs_input",
    gives "no_answer",
    gives "provider_error",
    gives "runner_lost",
    gives "schema_failed",
    gives "stopped",
    gives "verify_failed",
  ]
FollowOptions: [takes object]
FollowOptions.onEvent: [takes function]
FollowOptions.onEvent(): [takes void]
FollowOptions.onEvent(argument 1): [gives LogEntry]
FollowOptions.signal: [takes AbortSignal]
FollowOptions.wait: [takes number, takes string]
LogEntry(backoff): [gives object]
LogEntry(backoff).at: [always there, gives number]
LogEntry(backoff).ms: [always there, gives number]
LogEntry(backoff).seq: [always there, gives number]
LogEntry(backoff).task_id: [always there, gives string]
LogEntry(backoff).text: [always there, gives string]
LogEntry(backoff).type: [always there, gives "backoff"]
LogEntry(compaction): [gives object]
LogEntry(compaction).at: [always there, gives number]
LogEntry(compaction).seq: [always there, gives number]
LogEntry(compaction).state: [always there, gives "ended", gives "started"]
LogEntry(compaction).task_id: [always there, gives string]
LogEntry(compaction).type: [always there, gives "compaction"]
LogEntry(denied): [gives object]
LogEntry(denied).at: [always there, gives number]
LogEntry(denied).seq: [always there, gives number]
LogEntry(denied).task_id: [always there, gives string]
LogEntry(denied).text: [always there, gives string]
LogEntry(denied).type: [always there, gives "denied"]
LogEntry(ended): [gives object]
LogEntry(ended).at: [always there, gives number]
LogEntry(ended).error: [always there, gives string, may be null]
LogEntry(ended).exit_reason:
  [
    always there,
    gives "agent_died",
    gives "budget",
    gives "ceiling_active",
    gives "completed",
    gives "dependency_failed",
    gives "gave_up",
    gives "inactivity",
    gives "launch_error",
    gives "looping",
    gives "max_iterations",
    gives "needs_input",
    gives "no_answer",
    gives "provider_error",
    gives "runner_lost",
    gives "schema_failed",
    gives "stopped",
    gives "verify_failed",
  ]
LogEntry(ended).seq: [always there, gives number]
LogEntry(ended).status:
  [
    always there,
    gives "blocked",
    gives "completed",
    gives "failed",
    gives "interrupted",
    gives "queued",
    gives "running",
    gives "timeout",
  ]
LogEntry(ended).task_id: [always there, gives string]
LogEntry(ended).type: [always there, gives "ended"]
LogEntry(message_end): [gives object]
LogEntry(message_end).at: [always there, gives number]
LogEntry(message_end).seq: [always there, gives number]
LogEntry(message_end).task_id: [always there, gives string]
LogEntry(message_end).type: [always there, gives "message_end"]
LogEntry(prompt): [gives object]
LogEntry(prompt).at: [always there, gives number]
LogEntry(prompt).seq: [always there, gives number]
LogEntry(prompt).task_id: [always there, gives string]
LogEntry(prompt).text: [always there, gives string]
LogEntry(prompt).type: [always there, gives "prompt"]
LogEntry(queued): [gives object]
LogEntry(queued).at: [always there, gives number]
LogEntry(queued).seq: [always there, gives number]
LogEntry(queued).task_id: [always there, gives string]
LogEntry(queued).type: [always there, gives "queued"]
LogEntry(reasoning): [gives object]
LogEntry(reasoning).at: [always there, gives number]
LogEntry(reasoning).seq: [always there, gives number]
LogEntry(reasoning).task_id: [always there, gives string]
LogEntry(reasoning).text: [always there, gives string]
LogEntry(reasoning).type: [always there, gives "reasoning"]
LogEntry(retry): [gives object]
LogEntry(retry).at: [always there, gives number]
LogEntry(retry).seq: [always there, gives number]
LogEntry(retry).task_id: [always there, gives string]
LogEntry(retry).text: [always there, gives string]
LogEntry(retry).type: [always there, gives "retry"]
LogEntry(started): [gives object]
LogEntry(started).agent: [always there, gives string]
LogEntry(started).at: [always there, gives number]
LogEntry(started).seq: [always there, gives number]
LogEntry(started).task_id: [always there, gives string]
LogEntry(started).type: [always there, gives "started"]
LogEntry(steer): [gives object]
LogEntry(steer).at: [always there, gives number]
LogEntry(steer).seq: [always there, gives number]
LogEntry(steer).task_id: [always there, gives string]
LogEntry(steer).text: [always there, gives string]
LogEntry(steer).type: [always there, gives "steer"]
LogEntry(text): [gives object]
LogEntry(text).at: [always there, gives number]
LogEntry(text).seq: [always there, gives number]
LogEntry(text).task_id: [always there, gives string]
LogEntry(text).text: [always there, gives string]
LogEntry(text).type: [always there, gives "text"]
LogEntry(text_void): [gives object]
LogEntry(text_void).at: [always there, gives number]
LogEntry(text_void).seq: [always there, gives number]
LogEntry(text_void).task_id: [always there, gives string]
LogEntry(text_void).type: [always there, gives "text_void"]
LogEntry(tool_end): [gives object]
LogEntry(tool_end).at: [always there, gives number]
LogEntry(tool_end).failed: [always there, gives false, gives true]
LogEntry(tool_end).id: [always there, gives string]
LogEntry(tool_end).output: [always there, gives string]
LogEntry(tool_end).paths: [gives array]
LogEntry(tool_end).paths[]: [gives string]
LogEntry(tool_end).seq: [always there, gives number]
LogEntry(tool_end).task_id: [always there, gives string]
LogEntry(tool_end).type: [always there, gives "tool_end"]
LogEntry(tool_output): [gives object]
LogEntry(tool_output).at: [always there, gives number]
LogEntry(tool_output).id: [always there, gives string]
LogEntry(tool_output).seq: [always there, gives number]
LogEntry(tool_output).task_id: [always there, gives string]
LogEntry(tool_output).text: [always there, gives string]
LogEntry(tool_output).type: [always there, gives "tool_output"]
LogEntry(tool_start): [gives object]
LogEntry(tool_start).at: [always there, gives number]
LogEntry(tool_start).effect: [always there, gives "any", gives "none", gives "paths"]
LogEntry(tool_start).id: [always there, gives string]
LogEntry(tool_start).input:
  [always there, gives array, gives false, gives number, gives object, gives string, gives true, may be null]
LogEntry(tool_start).input.*:
  [gives array, gives false, gives nested values, gives number, gives string, gives true, may be null]
LogEntry(tool_start).input.*[]: [gives nested values]
LogEntry(tool_start).input[]: [gives nested values]
LogEntry(tool_start).name: [always there, gives string]
LogEntry(tool_start).seq: [always there, gives number]
LogEntry(tool_start).task_id: [always there, gives string]
LogEntry(tool_start).type: [always there, gives "tool_start"]
LogEntry(warning): [gives object]
LogEntry(warning).at: [always there, gives number]
LogEntry(warning).seq: [always there, gives number]
LogEntry(warning).task_id: [always there, gives string]
LogEntry(warning).text: [always there, gives string]
LogEntry(warning).type: [always there, gives "warning"]
Outcome: [gives object]
Outcome.activity: [gives string]
Outcome.agent: [always there, gives string]
Outcome.api_calls: [always there, gives number, may be null]
Outcome.cost_usd: [always there, gives number, may be null]
Outcome.denied: [always there, gives array]
Outcome.denied[]: [gives string]
Outcome.descendants: [gives object]
Outcome.descendants.cost_usd: [always there, gives number, may be null]
Outcome.descendants.counts: [always there, gives object]
Outcome.descendants.counts.blocked: [gives number]
Outcome.descendants.counts.completed: [gives number]
Outcome.descendants.counts.failed: [gives number]
Outcome.descendants.counts.interrupted: [gives number]
Outcome.descendants.counts.queued: [gives number]
Outcome.descendants.counts.running: [gives number]
Outcome.descendants.counts.timeout: [gives number]
Outcome.descendants.tokens: [always there, gives Tokens, may be null]
Outcome.duration_seconds: [always there, gives number, may be null]
Outcome.error: [always there, gives string, may be null]
Outcome.exit_reason:
  [
    always there,
    gives "agent_died",
    gives "budget",
    gives "ceiling_active",
    gives "completed",
    gives "dependency_failed",
    gives "gave_up",
    gives "inactivity",
    gives "launch_error",
    gives "looping",
    gives "max_iterations",
    gives "needs_input",
    gives "no_answer",
    gives "provider_error",
    gives "runner_lost",
    gives "schema_failed",
    gives "stopped",
    gives "verify_failed",
    may be null,
  ]
Outcome.files_maybe_modified: [gives array]
Outcome.files_maybe_modified[]: [gives string]
Outcome.files_modified: [always there, gives array]
Outcome.files_modified[]: [gives string]
Outcome.missed_steer: [gives string]
Outcome.model: [always there, gives string, may be null]
Outcome.name: [gives string]
Outcome.output: [gives array, gives false, gives number, gives object, gives string, gives true, may be null]
Outcome.output.*: [gives nested values]
Outcome.output[]: [gives false, gives nested values, gives number, gives object, gives string, gives true, may be null]
Outcome.output[].*: [gives nested values]
Outcome.report: [always there, gives Report]
Outcome.status:
  [
    always there,
    gives "blocked",
    gives "completed",
    gives "failed",
    gives "interrupted",
    gives "queued",
    gives "running",
    gives "timeout",
  ]
Outcome.summary: [always there, gives string]
Outcome.task_id: [always there, gives string]
Outcome.task_index: [always there, gives number]
Outcome.tokens: [always there, gives Tokens, may be null]
Outcome.tool_calls: [always there, gives number, may be null]
Outcome.verify: [gives object]
Outcome.verify.command: [always there, gives string]
Outcome.verify.output: [always there, gives string]
Outcome.verify.passed: [always there, gives false, gives true]
Outcome.warnings: [always there, gives array]
Outcome.warnings[]: [gives string]
Outcome.worker: [gives string]
Outcome.worktree: [gives object]
Outcome.worktree.branch: [always there, gives string]
Outcome.worktree.path: [always there, gives string]
Report: [gives object]
Report.did: [always there, gives array]
Report.did[]: [gives string]
Report.found: [always there, gives array]
Report.found[]: [gives string]
Report.issues: [always there, gives array]
Report.issues[]: [gives string]
RunRequest: [needs goal, takes object]
RunRequest.access: [takes "full", takes "read", takes "write"]
RunRequest.agent: [takes string]
RunRequest.api_key_env: [takes string]
RunRequest.base_url: [takes string]
RunRequest.ceiling: [takes number, takes string]
RunRequest.concurrency: [takes number]
RunRequest.context: [takes string]
RunRequest.cwd: [takes string]
RunRequest.env_allow: [takes array]
RunRequest.env_allow[]: [takes string]
RunRequest.goal: [takes string]
RunRequest.inactivity: [takes number, takes string]
RunRequest.max_cost_usd: [takes number]
RunRequest.max_depth: [takes number]
RunRequest.max_hops: [takes number]
RunRequest.max_iterations: [takes number]
RunRequest.max_tokens: [takes number]
RunRequest.max_tree_tasks: [takes number]
RunRequest.model: [takes string]
RunRequest.name: [takes string]
RunRequest.output_schema: [takes object]
RunRequest.output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
RunRequest.output_schema.*[]: [takes false, takes nested values, takes null, takes number, takes string, takes true]
RunRequest.sandbox: [takes "auto", takes "off", takes "required"]
RunRequest.startup: [takes number, takes string]
RunRequest.subagent: [takes string]
RunRequest.tool_inactivity: [takes number, takes string]
RunRequest.verify: [takes false, takes string]
RunRequest.verify_rounds: [takes number]
RunRequest.worktree: [takes false, takes true]
RunRequest.worktree_dependencies: [takes array, takes string]
RunRequest.worktree_dependencies[]: [takes string]
RunRequest.worktree_include: [takes array, takes string]
RunRequest.worktree_include[]: [takes string]
RunRequest.worktree_root: [takes string]
RunRequest.worktree_setup: [takes string]
StartOptions: [takes object]
StartOptions.detach: [takes false, takes true]
StartOptions.key: [takes string]
StartOptions.onEvent: [takes function]
StartOptions.onEvent(): [takes void]
StartOptions.onEvent(argument 1): [gives LogEntry]
StartOptions.signal: [takes AbortSignal]
StartOptions.wait: [takes number, takes string]
Status:
  [
    gives "blocked",
    gives "completed",
    gives "failed",
    gives "interrupted",
    gives "queued",
    gives "running",
    gives "timeout",
  ]
TaskOptions: [takes object]
TaskOptions.access: [takes "full", takes "read", takes "write"]
TaskOptions.agent: [takes string]
TaskOptions.api_key_env: [takes string]
TaskOptions.base_url: [takes string]
TaskOptions.ceiling: [takes number, takes string]
TaskOptions.cwd: [takes string]
TaskOptions.inactivity: [takes number, takes string]
TaskOptions.max_cost_usd: [takes number]
TaskOptions.max_iterations: [takes number]
TaskOptions.max_tokens: [takes number]
TaskOptions.model: [takes string]
TaskOptions.output_schema: [takes object]
TaskOptions.output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
TaskOptions.output_schema.*[]: [takes false, takes nested values, takes null, takes number, takes string, takes true]
TaskOptions.startup: [takes number, takes string]
TaskOptions.tool_inactivity: [takes number, takes string]
TaskOptions.verify: [takes false, takes string]
TaskOptions.verify_rounds: [takes number]
TaskOptions.worktree: [takes false, takes true]
TaskOptions.worktree_dependencies: [takes array, takes string]
TaskOptions.worktree_dependencies[]: [takes string]
TaskOptions.worktree_include: [takes array, takes string]
TaskOptions.worktree_include[]: [takes string]
TaskOptions.worktree_root: [takes string]
TaskOptions.worktree_setup: [takes string]
TaskRequest: [needs goal, takes object]
TaskRequest.access: [takes "full", takes "read", takes "write"]
TaskRequest.after: [takes array, takes string]
TaskRequest.after[]: [takes string]
TaskRequest.agent: [takes string]
TaskRequest.api_key_env: [takes string]
TaskRequest.base_url: [takes string]
TaskRequest.ceiling: [takes number, takes string]
TaskRequest.context: [takes string]
TaskRequest.cwd: [takes string]
TaskRequest.goal: [takes string]
TaskRequest.inactivity: [takes number, takes string]
TaskRequest.max_cost_usd: [takes number]
TaskRequest.max_iterations: [takes number]
TaskRequest.max_tokens: [takes number]
TaskRequest.model: [takes string]
TaskRequest.name: [takes string]
TaskRequest.output_schema: [takes object]
TaskRequest.output_schema.*:
  [takes array, takes false, takes nested values, takes null, takes number, takes string, takes true]
TaskRequest.output_schema.*[]: [takes false, takes nested values, takes null, takes number, takes string, takes true]
TaskRequest.startup: [takes number, takes string]
TaskRequest.tool_inactivity: [takes number, takes string]
TaskRequest.verify: [takes false, takes string]
TaskRequest.verify_rounds: [takes number]
TaskRequest.worktree: [takes false, takes true]
TaskRequest.worktree_dependencies: [takes array, takes string]
TaskRequest.worktree_dependencies[]: [takes string]
TaskRequest.worktree_include: [takes array, takes string]
TaskRequest.worktree_include[]: [takes string]
TaskRequest.worktree_root: [takes string]
TaskRequest.worktree_setup: [takes string]
TaskSummary: [gives object]
TaskSummary.address: [always there, gives string, may be null]
TaskSummary.agent: [always there, gives string]
TaskSummary.batch_id: [always there, gives string]
TaskSummary.cost_usd: [always there, gives number, may be null]
TaskSummary.created_at: [always there, gives number]
TaskSummary.cwd: [always there, gives string]
TaskSummary.ended_at: [always there, gives number, may be null]
TaskSummary.error: [always there, gives string, may be null]
TaskSummary.exit_reason:
  [
    always there,
    gives "agent_died",
    gives "budget",
    gives "ceiling_active",
    gives "completed",
    gives "dependency_failed",
    gives "gave_up",
    gives "inactivity",
    gives "launch_error",
    gives "looping",
    gives "max_iterations",
    gives "needs_input",
    gives "no_answer",
    gives "provider_error",
    gives "runner_lost",
    gives "schema_failed",
    gives "stopped",
    gives "verify_failed",
    may be null,
  ]
TaskSummary.goal: [always there, gives string]
TaskSummary.kind: [always there, gives "ask", gives "delegate", gives "lead"]
TaskSummary.last_sign: [always there, gives string, may be null]
TaskSummary.name: [always there, gives string, may be null]
TaskSummary.parent_id: [always there, gives string, may be null]
TaskSummary.phase:
  [
    always there,
    gives "backoff",
    gives "compacting",
    gives "ended",
    gives "ending",
    gives "queued",
    gives "starting",
    gives "thinking",
    gives "tool",
    gives "verifying",
    gives "waiting",
  ]
TaskSummary.project: [always there, gives string, may be null]
TaskSummary.quiet_seconds: [always there, gives number, may be null]
TaskSummary.remote_descendants: [gives object]
TaskSummary.remote_descendants.cost_usd: [always there, gives number, may be null]
TaskSummary.remote_descendants.counts: [always there, gives object]
TaskSummary.remote_descendants.counts.blocked: [gives number]
TaskSummary.remote_descendants.counts.completed: [gives number]
TaskSummary.remote_descendants.counts.failed: [gives number]
TaskSummary.remote_descendants.counts.interrupted: [gives number]
TaskSummary.remote_descendants.counts.queued: [gives number]
TaskSummary.remote_descendants.counts.running: [gives number]
TaskSummary.remote_descendants.counts.timeout: [gives number]
TaskSummary.remote_descendants.tokens: [always there, gives Tokens, may be null]
TaskSummary.runner_pid: [always there, gives number, may be null]
TaskSummary.signs: [gives array]
TaskSummary.signs[]: [gives array]
TaskSummary.signs[][]: [gives number]
TaskSummary.started_at: [always there, gives number, may be null]
TaskSummary.status:
  [
    always there,
    gives "blocked",
    gives "completed",
    gives "failed",
    gives "interrupted",
    gives "queued",
    gives "running",
    gives "timeout",
  ]
TaskSummary.step: [always there, gives string, may be null]
TaskSummary.task_id: [always there, gives string]
TaskSummary.task_index: [always there, gives number]
TaskSummary.tokens: [always there, gives Tokens, may be null]
TaskSummary.window_seconds: [always there, gives number, may be null]
TaskSummary.worker: [gives string]
Tokens: [gives object]
Tokens.input: [always there, gives number]
Tokens.output: [always there, gives number]
Workstate: [gives object]
Workstate.address: [always there, gives string]
Workstate.description: [always there, gives string, may be null]
Workstate.kind: [always there, gives "ask", gives "delegate", may be null]
Workstate.message: [always there, gives string, may be null]
Workstate.queued: [always there, gives number]
Workstate.state: [always there, gives "failed", gives "idle", gives "waiting", gives "working"]
Workstate.task_id: [always there, gives string, may be null]
WorktreeResult: [gives object]
WorktreeResult.branch: [gives string, may be null]
WorktreeResult.diff: [gives string]
WorktreeResult.files: [always there, gives array]
WorktreeResult.files[]: [gives string]
WorktreeResult.hunks: [gives string]
WorktreeResult.message: [gives string]
WorktreeResult.next: [gives string]
WorktreeResult.state:
  [
    always there,
    gives "changed",
    gives "conflict",
    gives "discarded",
    gives "failed",
    gives "merged",
    gives "skipped",
    gives "unchanged",
  ]
WorktreeResult.task_id: [always there, gives string]
a user's program: [compiles]
createErrand: [exported at run time]
createErrand(): [gives Errand]
createErrand(argument 1): [takes ErrandOptions]
new ErrandError: [needs argument 1, needs argument 2]
new ErrandError(): [gives ErrandError]
new ErrandError(argument 1):
  [
    takes "access_denied",
    takes "agent_unavailable",
    takes "ambiguous_id",
    takes "closed",
    takes "cwd_required",
    takes "cycle",
    takes "depth_exceeded",
    takes "git_failed",
    takes "hops_exceeded",
    takes "internal",
    takes "invalid_input",
    takes "invalid_settings",
    takes "limit_exceeded",
    takes "not_found",
    takes "runner_unreachable",
    takes "store_too_new",
    takes "store_unavailable",
    takes "unknown_agent",
    takes "unsupported",
    takes "untrusted_project",
    takes "wrong_state",
  ]
new ErrandError(argument 2): [takes string]
new ErrandError(argument 3): [takes ErrorOptions]
