import type { AttachContext, InterfaceLaunch } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { inTasksHome } from '../shared/attach.ts';
import { at, textAt } from '../shared/fields.ts';
import { readUserSettings, trustFlags } from './launch.ts';
import { credentialsOf, KEY_VARIABLE, modelOf, PROVIDER, providerOf } from './provider.ts';

/** A thread names errand's provider and permission profile, and Codex does not open it while either is unknown. */
export async function attachCodex(task: AttachContext): Promise<InterfaceLaunch> {
  const { context, home } = inTasksHome(task, ['CODEX_HOME']);
  const { agent, session, folder } = context;
  const { settings, trusted } = await readUserSettings(context);
  const [userConfig] = settings;
  const { key } = credentialsOf(context, settings);
  const provider = providerOf(context, key !== undefined, userConfig);
  const { table, headers } = withHeadersInVariables(provider);
  const model = modelOf(agent);
  const secrets = { ...(key && { [KEY_VARIABLE]: key }), ...headers };
  return {
    command: [
      ...(agent.command ?? []),
      ...['resume', textAt(session, 'id'), '--cd', folder],
      // The shared server would lack this process's key, and would go on holding the thread after the person has quit.
      '--no-daemon',
      ...sandboxFlags(context, userConfig),
      ...(model ? ['--model', model] : []),
      ...(provider ? ['-c', `model_providers.${PROVIDER}=${toToml(table)}`, '-c', `model_provider=${PROVIDER}`] : []),
      ...(trusted ? trustFlags(context) : []),
    ],
    env: { ...home, ...secrets },
    secrets: Object.keys(secrets),
  };
}

/** The user's own choice takes the place of errand's profile. Without one, the task's access decides. */
function sandboxFlags({ spec }: AttachContext, userConfig: unknown): string[] {
  const profile = textAt(userConfig, 'default_permissions');
  if (profile) return ['-c', `default_permissions=${toToml(profile)}`];
  const usual = spec.settings.access === 'read' ? 'read-only' : 'workspace-write';
  return ['--sandbox', textAt(userConfig, 'sandbox_mode') || usual];
}

/** Any header could be a key, and every user of the machine can read a command line. */
function withHeadersInVariables(provider: object | undefined) {
  const fixed = at(provider, 'http_headers');
  const entries = Object.entries(isRecord(fixed) ? fixed : {});
  if (entries.length === 0) return { table: provider, headers: {} };
  const variable = (index: number) => `ERRAND_CODEX_HEADER_${index}`;
  const named = at(provider, 'env_http_headers');
  const env_http_headers = {
    ...Object.fromEntries(entries.map(([name], index) => [name, variable(index)])),
    ...(isRecord(named) && named),
  };
  return {
    table: { ...provider, http_headers: {}, env_http_headers },
    headers: Object.fromEntries(entries.map(([, value], index) => [variable(index), String(value)])),
  };
}

/** TOML writes texts, numbers and lists as JSON does. Only its tables differ. */
function toToml(value: unknown): string {
  if (!isRecord(value)) return JSON.stringify(value);
  const keyOf = (name: string) => (/^[\w-]+$/.test(name) ? name : JSON.stringify(name));
  const fields = Object.entries(value).map(([name, field]) => `${keyOf(name)}=${toToml(field)}`);
  return `{${fields.join(',')}}`;
}
