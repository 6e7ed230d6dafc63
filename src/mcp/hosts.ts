/** The coding agents that errand knows as MCP hosts. Each is also the name of an agent that needs no configuration. */
export const MCP_HOSTS = ['claude', 'codex', 'gemini', 'opencode', 'hermes'] as const;

export type McpHost = (typeof MCP_HOSTS)[number];

/**
 * The client name that each host sends in the handshake. Hermes sends only the name of its MCP library, so it has to
 * be named with `--host`.
 */
const CLIENT_NAMES: Record<McpHost, RegExp> = {
  claude: /^claude-code/i,
  codex: /^codex/i,
  gemini: /^gemini-cli/i,
  opencode: /^opencode/i,
  hermes: /^hermes/i,
};

/** A little under each host's default timeout for a tool call. */
const LONGEST_WAIT_MS: Record<McpHost, number> = {
  claude: 1_500_000,
  codex: 270_000,
  gemini: 540_000,
  opencode: 1_500_000,
  hermes: 270_000,
};

/** The MCP SDKs time out after 60 seconds by default. */
const LONGEST_WAIT_OF_ANY_HOST_MS = 45_000;

/** No host has a timeout this short, so a tool call that is abandoned sooner says nothing about the timeout. */
const SHORTEST_TIMEOUT_MS = 400;

/** A single abandoned call may have been a person pressing Esc, so it shortens only this many waits. */
const SHORTENED_WAITS = 10;

export function hostByClientName(clientName: string): McpHost | undefined {
  return MCP_HOSTS.find((host) => CLIENT_NAMES[host].test(clientName));
}

/** How many milliseconds a tool call may wait, if the host has its default settings. */
export function defaultLongestWait(host: McpHost | undefined, acceptsProgress: boolean): number {
  if (host === undefined) return LONGEST_WAIT_OF_ANY_HOST_MS;
  // OpenCode times out after a minute, unless progress notifications keep resetting its timer.
  if (host === 'opencode' && !acceptsProgress) return LONGEST_WAIT_OF_ANY_HOST_MS;
  return LONGEST_WAIT_MS[host];
}

/** Estimates a host's real timeout from the tool calls that the host abandons, because no host reports its timeout. */
export class HostTimeoutEstimator {
  #estimatedTimeoutMs = Number.POSITIVE_INFINITY;
  #lastAbandonedAt = Number.NEGATIVE_INFINITY;
  #shortenedWaitsLeft = 0;

  recordAbandonedCall(startedAt: number, abandonedAt: number): void {
    const durationMs = abandonedAt - startedAt;
    if (durationMs < SHORTEST_TIMEOUT_MS) return;
    // One key press cancels every call in flight, so calls that overlap count only once.
    if (startedAt < this.#lastAbandonedAt) return;
    this.#lastAbandonedAt = abandonedAt;
    // Two calls that were abandoned after about the same time show a real timeout, so waits stay short for good.
    const confirmsEstimate = Math.abs(durationMs - this.#estimatedTimeoutMs) < durationMs / 4;
    this.#estimatedTimeoutMs = durationMs;
    this.#shortenedWaitsLeft = confirmsEstimate ? Number.POSITIVE_INFINITY : SHORTENED_WAITS;
  }

  /** How long the next wait may be. `longestMs` is the limit that holds while the host has abandoned no call. */
  nextWait(longestMs: number): number {
    if (this.#shortenedWaitsLeft === 0) return longestMs;
    this.#shortenedWaitsLeft--;
    return Math.min(longestMs, this.#estimatedTimeoutMs / 2);
  }
}
