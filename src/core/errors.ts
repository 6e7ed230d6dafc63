export const ERROR_CODES = [
  'invalid_input',
  'invalid_settings',
  'limit_exceeded',
  'not_found',
  'ambiguous_id',
  'unknown_agent',
  'agent_unavailable',
  'cwd_required',
  'access_denied',
  'untrusted_project',
  'depth_exceeded',
  'hops_exceeded',
  'cycle',
  'wrong_state',
  'unsupported',
  'git_failed',
  'store_unavailable',
  'store_too_new',
  'runner_unreachable',
  'closed',
  'internal',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** A refusal. `code` is stable; `message` names the cause and, where there is one, the way to mend it. */
export class ErrandError extends Error {
  override readonly name = 'ErrandError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Any thrown value in the form that every entry point reports. */
export function describeError(error: unknown): { code: ErrorCode; message: string } {
  return { code: error instanceof ErrandError ? error.code : 'internal', message: messageOf(error) };
}
