// Decides whether a provider's error says that the account's quota is spent.

/** The codes that OpenAI, Anthropic and the usual gateways give such an error. */
const QUOTA_CODE =
  /^(insufficient_(user_)?quota|billing_(error|hard_limit_reached)|(usage|enforced_spend)_limit_reached|exceeded_current_quota_error|budget_exceeded)$/;
const CODE_FIELDS = new Set(['code', 'type', 'error_code']);
/** Anthropic gives these two errors status 400 and no code of their own. */
const ANTHROPIC_QUOTA = /Your credit balance is too low|You have reached your specified (workspace )?API usage limits/;

// Status 429 says that one of the provider's limits is reached. Only then may words say which limit that is.
const SPENT = /insufficient.(quota|credits|balance)|credit balance|usage.limit|hard.limit/i;
const DAILY = /per.?day|daily/i;

export type SpentQuota = 'daily' | 'credit';

/** Returns which kind of quota is spent, or undefined if the error is of any other kind. */
export function spentQuota(status: number | undefined, message: string, body: string): SpentQuota | undefined {
  const text = `${message} ${body}`;
  if (status === 402 || codesIn(body).some((code) => QUOTA_CODE.test(code))) return 'credit';
  if (status === 400 && ANTHROPIC_QUOTA.test(text)) return 'credit';
  if (status !== 429) return undefined;
  if (DAILY.test(text)) return 'daily';
  return SPENT.test(text) ? 'credit' : undefined;
}

/** Providers put an error's code at different depths. */
function codesIn(body: string): string[] {
  const codes: string[] = [];
  try {
    JSON.parse(body, (key, value: unknown) => {
      if (CODE_FIELDS.has(key) && typeof value === 'string') codes.push(value);
      return value;
    });
  } catch {
    // A body that is not JSON has no codes.
  }
  return codes;
}
