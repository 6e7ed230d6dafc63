import type { AgentSettings } from '../../core/settings.ts';

/** The agent programs that have subagent files. */
export type Program = 'claude' | 'codex' | 'gemini' | 'opencode';

/** Where a subagent file was found. */
export interface FileSource {
  path: string;
  program: Program;
  /** The project's folder that holds `.claude` or the like. Undefined for one of the user's own files. */
  root?: string;
}

/** What errand takes from a subagent file. */
export interface Subagent extends Pick<AgentSettings, 'description' | 'instructions' | 'model' | 'effort'> {
  name: string;
  readOnly: boolean;
  worktree?: true;
  servers?: AgentSettings['mcp_servers'];
  /** The parts of the file that errand does not apply, and that its author may be relying on. */
  leftOut: string[];
}

/** A file that gives no agent. It still has a name, so that whoever uses the name can be told why. */
export interface Unusable {
  name: string;
  /** A sentence that names the file and the cause. */
  problem: string;
  /** The file is not broken: it is switched off, or describes something other than a local subagent. */
  isIntended: boolean;
}

export type SubagentFile = FileSource & (Subagent | Unusable);
