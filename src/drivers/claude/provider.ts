// Decides which server Claude Code calls, and with which key. The task's choice outranks the user's settings.

import { ALL_CLOUDS, type Cloud, cloudsSwitchedOn, cloudVariables } from '../../core/clouds.ts';
import type { ProgramContext } from '../../core/driver.ts';
import type { Agent, Environment } from '../../core/settings.ts';
import { pick } from '../../processes/environment.ts';
import { chosenKey, NO_KEY } from '../shared/launch-settings.ts';

export const KEY_VARIABLES = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'];
/**
 * With this set, Claude Code takes no address, key or key helper from any settings file. `--settings` could not do
 * that, because it would have to hold the task's key.
 */
export const HOST_CHOOSES_PROVIDER = 'CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST';

const CLOUD_VARIABLES = cloudVariables(ALL_CLOUDS);
const CLOUD_SWITCHES = CLOUD_VARIABLES.filter((name) => name.startsWith('CLAUDE_CODE_USE_'));
/** `HOST_CHOOSES_PROVIDER` also makes Claude Code ignore these two kinds in its settings, so errand passes them on. */
const NETWORK_VARIABLE = /^(https?|all|no)_proxy$|^(NODE_EXTRA_CA_CERTS|NODE_TLS_|CLAUDE_CODE_(CLIENT_|CERT_|PROXY_))/i;
const PROVIDER_VARIABLE = /^(ANTHROPIC_|VERTEX_REGION_|CLAUDE_CODE_SUBAGENT_MODEL$)/;

export interface Provider {
  /** Added to Claude Code's environment. */
  env: Record<string, string | undefined>;
  /** The task's own server, as Claude Code spells it. */
  address: string | undefined;
  clouds: Cloud[];
}

/** `fromSettings` are the variables that Claude Code's settings files set. */
export function chooseProvider(context: ProgramContext, fromSettings: Record<string, string>): Provider {
  const { agent, env } = context;
  const usual = { ...env, ...fromSettings };
  const address = agent.base_url && withoutVersion(agent.base_url);
  // A cloud's own variable, such as AWS_BEARER_TOKEN_BEDROCK, is a key for that cloud and for no other server.
  const isCloudsKey = !address && cloudVariables(cloudsSwitchedOn(usual)).includes(agent.api_key_env ?? '');
  const key = isCloudsKey ? undefined : chosenKey(context);
  if (!address && !key) return { env: {}, address, clouds: cloudsSwitchedOn(usual) };

  const leavesUsersServer = cloudsSwitchedOn(usual).length > 0 || namesOtherServer(fromSettings, address);
  const passedOn = pick(
    fromSettings,
    (name) => NETWORK_VARIABLE.test(name) || (!leavesUsersServer && PROVIDER_VARIABLE.test(name)),
  );
  const sentKey = key ?? (KEY_VARIABLES.some((name) => passedOn[name] || env[name]) ? undefined : NO_KEY);
  return {
    address,
    clouds: [],
    env: {
      ...((key || leavesUsersServer) && { ...passedOn, [HOST_CHOOSES_PROVIDER]: '1' }),
      ...Object.fromEntries(CLOUD_SWITCHES.map((name) => [name, undefined])),
      ...(address && { ANTHROPIC_BASE_URL: address }),
      // A gateway's headers often hold its key.
      ...(namesOtherServer(env, address) && { ANTHROPIC_CUSTOM_HEADERS: undefined }),
      ...(sentKey && {
        ANTHROPIC_API_KEY: sentKey,
        ANTHROPIC_AUTH_TOKEN: undefined,
        CLAUDE_CODE_OAUTH_TOKEN: undefined,
      }),
    },
  };
}

export function modelFlag({ base_url, model }: Agent): string[] {
  return model ? [`--model=${base_url ? model : model.replace(/^anthropic\//, '')}`] : [];
}

function namesOtherServer({ ANTHROPIC_BASE_URL: named }: Environment, address: string | undefined): boolean {
  return Boolean(address && named && withoutVersion(named) !== address);
}

/** Claude Code adds the /v1 that other clients expect in a base URL. */
function withoutVersion(url: string): string {
  return url.replace(/(\/v1)?\/?$/, '');
}
