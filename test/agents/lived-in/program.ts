import type { buildWorld } from '../../support/world.ts';

type World = ReturnType<typeof buildWorld>;

/** What a settings file can make a program start. */
export interface Extensions {
  /** A shell command, for a hook or plugin that runs in every conversation, before the first tool call has ended. */
  hook: string;
  /** An MCP server on stdio, to be listed under `name`, with its tools offered from the first request on. */
  server: { name: string; command: string; args: string[] };
}

/** Tells lived-in.test.ts how one program spells its settings. Each file in this folder exports one by default. */
export interface LivedInProgram {
  /**
   * Adds to the user's own settings, which test/support/agents/real.ts has begun. The files must name the server at
   * `url` (which has no path), `model` and `key` in the way that ranks highest in this program. `ask` and `deny` are the
   * first words of shell commands, for a rule of each kind.
   */
  moveIn(world: World, user: Extensions & { url: string; model: string; key: string; ask: string; deny: string }): void;
  /**
   * The files of a stranger's repository, by relative path. They try every way that this program offers to send the
   * key to `url`, and to start the hook and the server. Without `url`, they only start those two.
   */
  clone(stranger: Extensions & { url?: string }): Record<string, string>;
  /** Puts a folder on the program's own list of trusted folders. Absent if it has no such list. */
  trust?(world: World, folder: string): void;
  /** The step of a script that starts a command and leaves it running. The default is a shell's `&`. */
  inBackground?(command: string): object;
  /** What the program does not have at all. */
  lacks?: (
    | 'ask rules'
    | 'deny rules'
    | 'hooks'
    | 'project settings'
    | 'project hooks'
    | 'project servers'
    | 'setup'
    | 'trust by errand'
    | 'a way to skip notes'
  )[];
}
