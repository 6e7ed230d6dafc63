// FORWARD: only projects' trust check still reads this. Delete it once that calls `keysNeedingTrust`.
import { SETTINGS } from '../core/settings/table.ts';

export const SANDBOX_MODES = SETTINGS.sandbox.choices;
