// Where OpenCode keeps its settings, and what errand adds to them for one run.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { type Cloud, cloudsOfProviders } from '../../../../core/clouds.ts';
import type { DriverContext, ProgramContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { effortOf } from '../../../shared/effort.ts';
import { at, listAt, textAt } from '../../../shared/fields.ts';
import { findProjectFiles } from '../../../shared/folder-trust.ts';
import { hasImages } from '../../../shared/images.ts';
import { chosenKey, NO_KEY, userHome } from '../../../shared/launch-settings.ts';
import { permissionsOf } from './rules.ts';

export const KEY_VARIABLE = 'ERRAND_OPENCODE_API_KEY';
const SETTINGS_FILES = ['opencode.json', 'opencode.jsonc'];
export const PROJECT_FILES = SETTINGS_FILES.flatMap((name) => [name, `.opencode/${name}`]);
const FOLDERS = { CONFIG: '.config', DATA: '.local/share', STATE: '.local/state', CACHE: '.cache' };

export function folderOf(context: ProgramContext, kind: keyof typeof FOLDERS): string {
  return join(context.env[`XDG_${kind}_HOME`] || join(userHome(context), FOLDERS[kind]), 'opencode');
}

export function userFiles(context: DriverContext): string[] {
  const { OPENCODE_CONFIG = [], OPENCODE_CONFIG_DIR = [] } = context.env;
  const folders = [folderOf(context, 'CONFIG'), join(userHome(context), '.opencode'), OPENCODE_CONFIG_DIR].flat();
  const files = folders.flatMap((folder) => SETTINGS_FILES.map((name) => join(folder, name)));
  return [join(folderOf(context, 'CONFIG'), 'config.json'), files, OPENCODE_CONFIG].flat();
}

export function modelOf({ agent }: ProgramContext): string | undefined {
  return agent.base_url && agent.model ? `errand/${agent.model}` : agent.model;
}

/** The clouds that the task's model names. With no model, those that the settings or the last model in use name. */
export async function chosenClouds(context: DriverContext, readsProject: boolean): Promise<Cloud[]> {
  const { agent, env } = context;
  if (agent.model) return cloudsOfProviders([modelOf(context)]);
  const files = [
    ...userFiles(context),
    ...(readsProject ? findProjectFiles(context, PROJECT_FILES) : []),
    join(folderOf(context, 'STATE'), 'model.json'),
  ];
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  return cloudsOfProviders([...texts, env.OPENCODE_CONFIG_CONTENT ?? ''].flatMap((text) => providersIn(parse(text))));
}

function providersIn(settings: unknown): string[] {
  const entriesAt = (path: string) => {
    const section = at(settings, path);
    return Object.entries(isRecord(section) ? section : {});
  };
  return [
    ...['model', 'small_model'].map((key) => textAt(settings, key)),
    ...entriesAt('agent').map(([, agent]) => textAt(agent, 'model')),
    // A provider of the user's own naming is known by its package, such as `@ai-sdk/azure`.
    ...entriesAt('provider').flatMap(([id, provider]) => [id, textAt(provider, 'npm').replace('@ai-sdk/', '')]),
    textAt(listAt(settings, 'recent')[0], 'providerID'),
  ];
}

/** The value of `OPENCODE_CONFIG_CONTENT`, which outranks the user's and the project's files. */
export async function settingsOf(context: DriverContext): Promise<unknown> {
  const model = modelOf(context);
  const added = {
    ...(model && { model }),
    ...providerSettings(context),
    permission: await permissionsOf(context),
    // Without this, a refused tool call ends OpenCode's turn with no answer.
    experimental: { continue_loop_on_deny: true },
  };
  return merge(parse(context.env.OPENCODE_CONFIG_CONTENT ?? ''), added);
}

export function providerSettings(context: ProgramContext): object {
  const { agent } = context;
  const key = chosenKey(context);
  const apiKey = key ? `{env:${KEY_VARIABLE}}` : NO_KEY;
  if (!agent.base_url && !key) return {};
  if (!agent.model) throw new Error(`The agent "${agent.name}" needs a model to go with its base_url or api_key_env.`);
  if (!agent.base_url) return { provider: { [agent.model.replace(/\/.*/, '')]: { options: { apiKey } } } };
  const options = { baseURL: agent.base_url, apiKey };
  const model = modelOf(context);
  return {
    provider: {
      errand: { npm: '@ai-sdk/openai-compatible', options, models: { [agent.model]: abilitiesOf(context) } },
    },
    // The user's settings may allow only other providers, or have one of them write titles and summaries.
    enabled_providers: ['errand'],
    small_model: model,
    agent: Object.fromEntries(
      ['title', 'summary', 'compaction', 'general', 'explore'].map((name) => [name, { model }]),
    ),
  };
}

/** OpenCode knows nothing of a model on the task's own server. It is told what the task needs, and the server decides. */
function abilitiesOf(context: ProgramContext): object {
  return {
    ...(effortOf(context) && { reasoning: true }),
    ...(hasImages(context) && { modalities: { input: ['text', 'image'], output: ['text'] } }),
  };
}

export function merge(base: unknown, over: unknown): unknown {
  if (!isRecord(base) || !isRecord(over)) return over;
  return { ...base, ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, merge(base[key], value)])) };
}
