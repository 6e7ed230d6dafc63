/** The coding agents that errand knows as callers. Each is also the name of an agent that needs no configuration. */
export const MCP_HOSTS = ['claude', 'codex', 'gemini', 'opencode', 'hermes'] as const;

export type McpHost = (typeof MCP_HOSTS)[number];

/** What each calls itself in the handshake. Hermes sends only the name of its MCP library, so it is set up with `--host`. */
const CLIENT_NAMES: Record<McpHost, RegExp> = {
  claude: /^claude-code/i,
  codex: /^codex/i,
  gemini: /^gemini-cli/i,
  opencode: /^opencode/i,
  hermes: /^hermes/i,
};

/** A little under each host's default timeout for a tool call. */
const BEARS_MS: Record<McpHost, number> = {
  claude: 1_500_000,
  codex: 270_000,
  gemini: 540_000,
  opencode: 1_500_000,
  hermes: 270_000,
};

/** The MCP SDKs give up after 60 seconds unless they are told otherwise. */
const ANY_CLIENT_BEARS_MS = 45_000;

export function hostByClientName(clientName: string): McpHost | undefined {
  return MCP_HOSTS.find((host) => CLIENT_NAMES[host].test(clientName));
}

/** How long a call may take on a host whose settings nobody has changed. */
export function defaultLongestWait(host: McpHost | undefined, takesProgress: boolean): number {
  // Only progress carries OpenCode past a minute.
  return host === undefined || (host === 'opencode' && !takesProgress) ? ANY_CLIENT_BEARS_MS : BEARS_MS[host];
}

/** No host's timeout is this short, so the call was given up for another reason. */
const SHORTEST_TIMEOUT_MS = 400;

/** One call given up may have been a person pressing Esc, so it shortens only this many waits. */
const CAUTIOUS_WAITS = 10;

/** Learns a host's real timeout from the calls that it gives up, since no host tells. */
export class HostTimeoutEstimator {
  #gaveUpAfterMs = Number.POSITIVE_INFINITY;
  #gaveUpAt = Number.NEGATIVE_INFINITY;
  #shortWaitsLeft = 0;

  gaveUp(startedAt: number, now: number): void {
    const ms = now - startedAt;
    // One key press cancels every call in flight, so those count as one.
    if (ms < SHORTEST_TIMEOUT_MS || startedAt < this.#gaveUpAt) return;
    this.#gaveUpAt = now;
    const sameAgain = Math.abs(ms - this.#gaveUpAfterMs) < ms / 4;
    this.#gaveUpAfterMs = ms;
    this.#shortWaitsLeft = sameAgain ? Number.POSITIVE_INFINITY : CAUTIOUS_WAITS;
  }

  /** How long the next wait may be, given the longest that the host is believed to bear. */
  nextWait(longestMs: number): number {
    if (this.#shortWaitsLeft === 0) return longestMs;
    this.#shortWaitsLeft--;
    return Math.min(longestMs, this.#gaveUpAfterMs / 2);
  }
}

export type { McpHost as Host }; // FORWARD
export { MCP_HOSTS as HOSTS }; // FORWARD
