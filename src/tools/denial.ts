import type { DriverContext } from '../core/driver.ts';

/**
 * An action that the task's settings forbid. The message is listed in the outcome's `denied`, so it names the setting
 * that would allow the action.
 */
export class AccessDeniedError extends Error {
  override readonly name = 'AccessDeniedError';

  constructor(reason: string, setting: string) {
    super(`${reason}. It needs ${setting}.`);
  }
}

/** Records a denial for the task's outcome, and returns the text for the model. */
export function recordDenial({ message }: AccessDeniedError, context: DriverContext): string {
  context.emit({ type: 'denied', text: message });
  return `Denied: ${message} You cannot change that setting, so say in your report what you could not do.`;
}
