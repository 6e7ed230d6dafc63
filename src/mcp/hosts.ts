/** The coding agents that errand knows as callers. Each is also the name of an agent that needs no configuration. */
export const HOSTS = ['claude', 'codex', 'gemini', 'opencode', 'hermes'] as const;

export type Host = (typeof HOSTS)[number];

/** What each calls itself in the handshake. Hermes sends only the name of its MCP library, so it is set up with `--host`. */
const CLIENT_NAMES: Record<Host, RegExp> = {
  claude: /^claude-code/i,
  codex: /^codex/i,
  gemini: /^gemini-cli/i,
  opencode: /^opencode/i,
  hermes: /^hermes/i,
};

/** A little under each host's default timeout for a tool call. */
const BEARS_MS: Record<Host, number> = {
  claude: 1_500_000,
  codex: 270_000,
  gemini: 540_000,
  opencode: 1_500_000,
  hermes: 270_000,
};

/** The MCP SDKs give up after 60 seconds unless they are told otherwise. */
const ANY_CLIENT_BEARS_MS = 45_000;

export function hostOf(clientName: string): Host | undefined {
  return HOSTS.find((host) => CLIENT_NAMES[host].test(clientName));
}

/** How long a call may take on a host whose settings nobody has changed. */
export function longestWaitOf(host: Host | undefined, takesProgress: boolean): number {
  // Only progress carries OpenCode past a minute.
  return host === undefined || (host === 'opencode' && !takesProgress) ? ANY_CLIENT_BEARS_MS : BEARS_MS[host];
}
