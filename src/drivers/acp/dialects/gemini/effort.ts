// Gemini CLI takes the level of thinking only from a settings file. The one such file that is not the user's or an
// administrator's is that of the folder in which it starts, so errand starts it in a folder of its own.

import { join } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { makeFolders } from '../../../../processes/folders.ts';
import { writeWhole } from '../../../../workspace/files.ts';
import { effortOf, GEMINI_THINKING, warnOfIgnoredEffort } from '../../../shared/effort.ts';
import { listAt } from '../../../shared/fields.ts';
import { type GeminiSettings, geminiHome } from './settings.ts';

/** The names by which Gemini CLI knows the models that think. */
const THINKING_MODEL = /^(google\/)?(auto|pro|flash|gemini-(2\.5|[3-9]))/;

/** Makes a folder whose settings hold the task's effort. Gives `undefined` if there is none, or it cannot be set. */
export async function makeEffortFolder(context: DriverContext, settings: GeminiSettings): Promise<string | undefined> {
  const effort = effortOf(context);
  if (!effort) return undefined;
  const obstacle = obstacleOf(context, settings);
  if (obstacle) {
    warnOfIgnoredEffort(context, obstacle);
    return undefined;
  }
  const { level, budget } = GEMINI_THINKING[effort];
  const customOverrides = [
    // A folder's list replaces the user's.
    ...settings.layers.flatMap(({ value }) => listAt(value, 'modelConfigs.customOverrides')),
    override('chat-base-3', { thinkingLevel: level.toUpperCase() }),
    override('chat-base-2.5', { thinkingBudget: budget }),
  ];
  const folder = join(geminiHome(context), 'errand', `effort-${effort}`);
  makeFolders(join(folder, '.gemini'), 0o700);
  await writeWhole(join(folder, '.gemini/settings.json'), JSON.stringify({ modelConfigs: { customOverrides } }));
  return folder;
}

function obstacleOf({ agent }: DriverContext, { trustedFiles: [file] }: GeminiSettings): string | undefined {
  if (agent.model && !THINKING_MODEL.test(agent.model)) return `it has no such setting for ${agent.model}`;
  return file && `it would then lose ${file}. Set thinkingConfig under modelConfigs in its own settings`;
}

/** `family` is the alias that all the chat models of one generation extend. */
function override(family: string, thinkingConfig: object): object {
  return {
    match: { model: family, overrideScope: 'core' },
    modelConfig: { generateContentConfig: { thinkingConfig } },
  };
}
