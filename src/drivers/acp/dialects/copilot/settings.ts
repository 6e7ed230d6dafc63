import { join } from 'node:path';
import type { ProgramContext } from '../../../../core/driver.ts';
import { userHome } from '../../../shared/launch-settings.ts';

export function copilotHome(context: ProgramContext): string {
  return context.env.COPILOT_HOME || join(userHome(context), '.copilot');
}
