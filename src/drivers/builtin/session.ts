import { setMaxListeners } from 'node:events';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import { hasBudget } from '../../core/budget.ts';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import type { Tool } from '../../core/tool.ts';
import { openToolbox } from '../../tools/toolbox.ts';
import { type BuiltinAgentParts, BuiltinSteerQueue } from './agent.ts';
import { connect } from './api/connect.ts';
import { withEffort } from './api/effort.ts';
import { ProviderError } from './api/failures.ts';
import { type RetryingModel, withRetries } from './api/retries.ts';
import { ContextWindow } from './context-window.ts';
import { MessageHistory, textOf } from './conversation.ts';
import { runTurn } from './loop.ts';
import { endpointOf, PROVIDERS } from './providers.ts';
import { stuckTool } from './stuck-tool.ts';
import { systemSections } from './system-prompt.ts';

/** How long an aborted turn waits for a tool, or for a library caller's model, that ignores the abort signal. */
const ABORT_GRACE_MS = 1000;

const SEARCH_PROMPT =
  'Search the web for the query. Reply briefly with what the best results say, and give the URL of each. Add nothing from memory.';

export async function openSession(
  context: DriverContext,
  functions: { model?: LanguageModelV3; tools?: Tool[] },
): Promise<Session> {
  const { spec, agent, env, signal, emit } = context;
  // Each running tool call listens to the signal, and any number of calls may run at once.
  setMaxListeners(0, signal);
  const source = functions.model ? { object: functions.model } : { endpoint: endpointOf(agent, env) };
  const canSearch = PROVIDERS[source.endpoint?.provider ?? 'compatible'].canSearch && !source.endpoint?.cloud;
  const budgeted = hasBudget(spec.settings) || hasBudget(spec.batch ?? {});
  const connected = await connect(source, context);
  const model = withEffort(withRetries(connected, { emit, agent, endpoint: source.endpoint, budgeted }), context);
  const conversation = new MessageHistory(context.journal, agent.model ?? '');
  if (context.session !== undefined && !context.recovering && conversation.messages.length === 0) {
    emit({ type: 'warning', text: 'The earlier conversation is no longer stored, so a new one was started.' });
  }
  const contextWindow = new ContextWindow(context, source.endpoint);
  const stuck = stuckTool(functions.tools ?? []);
  const sections = await systemSections(context, stuck.name);
  const toolbox = await openToolbox(context, {
    providerSearch: canSearch ? searchWith(model) : undefined,
    functionTools: [...(functions.tools ?? []), stuck],
    contextWindow: () => contextWindow.tokens,
  });
  const steers = new BuiltinSteerQueue();
  const builtin: BuiltinAgentParts = {
    context,
    conversation,
    model,
    systemSections: sections,
    toolbox,
    steers,
    contextWindow,
  };
  let turns = 0;
  const turn = async (prompt: string, needsAnswer = false): Promise<TurnEnd> => {
    try {
      return await runTurn(builtin, prompt, { isFirstTurn: turns++ === 0, needsAnswer });
    } catch (error) {
      return signal.aborted ? { type: 'aborted' } : failureOf(error);
    }
  };
  return {
    turn: (prompt, needsAnswer) => steers.during(() => endSoonAfterAbort(turn(prompt, needsAnswer), signal)),
    steer: (text) => steers.offer(text),
    close: () => toolbox.close(),
  };
}

function failureOf(error: unknown): TurnEnd {
  return error instanceof ProviderError
    ? { type: 'failure', reason: 'provider_error', error: error.message, quota: error.quota }
    : { type: 'failure', reason: 'agent_died', error: messageOf(error) };
}

function endSoonAfterAbort(turn: Promise<TurnEnd>, signal: AbortSignal): Promise<TurnEnd> {
  return new Promise((resolve) => {
    let grace: NodeJS.Timeout | undefined;
    const onAbort = () => {
      grace = setTimeout(resolve, ABORT_GRACE_MS, { type: 'aborted' });
    };
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
    void turn.then((end) => {
      signal.removeEventListener('abort', onAbort);
      clearTimeout(grace);
      resolve(end);
    });
  });
}

/** Runs the provider's own web search as a separate request, so that whole pages stay out of the conversation. */
export function searchWith(model: RetryingModel): (query: string, signal: AbortSignal) => Promise<string> {
  return async (query, signal) => {
    const { parts, sources } = await model({
      system: SEARCH_PROMPT,
      messages: [{ role: 'user', text: query }],
      tools: [],
      search: true,
      signal,
      onDelta: () => {},
    });
    const links = new Map(sources.map(({ url, title }) => [url, title ? `- ${title}: ${url}` : `- ${url}`]));
    const list = links.size > 0 ? `\n\nSources:\n${[...links.values()].join('\n')}` : '';
    return (textOf(parts) + list).trim() || 'No results.';
  };
}
