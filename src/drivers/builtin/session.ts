import { setMaxListeners } from 'node:events';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import { hasBudget } from '../../core/budget.ts';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import type { Tool } from '../../core/tool.ts';
import { openToolbox } from '../../tools/toolbox.ts';
import { beginTurn } from './continuation.ts';
import { Conversation } from './conversation.ts';
import { endpointOf } from './endpoint.ts';
import { runTurn } from './loop.ts';
import { PROVIDERS } from './providers.ts';
import { ProviderError } from './requests/failure.ts';
import { createRequester } from './requests/requester.ts';
import { searchWith } from './search.ts';
import { Steering } from './steering.ts';
import { systemPrompt } from './system-prompt.ts';
import { connect } from './wire/connect.ts';

/** How long a tool or a caller's model that ignores the abort signal may hold up the end of a turn. */
const ABORT_GRACE_MS = 1000;

export async function openSession(
  context: DriverContext,
  functions: { model?: LanguageModelV3; tools?: Tool[] },
): Promise<Session> {
  const { spec, agent, env, signal, emit } = context;
  // Any number of tool calls may listen at once.
  setMaxListeners(0, signal);
  const source = functions.model ? { object: functions.model } : { endpoint: endpointOf(agent, env) };
  const { canSearch, contextWindow } = PROVIDERS[source.endpoint?.provider ?? 'compatible'];
  const budgeted = hasBudget(spec.settings) || hasBudget(spec.batch ?? {});
  const ask = createRequester(await connect(source, context), { emit, agent, endpoint: source.endpoint, budgeted });
  const conversation = new Conversation(context.journal, agent.model ?? '');
  if (context.session !== undefined && !context.recovering && conversation.messages.length === 0) {
    emit({ type: 'warning', text: 'The earlier conversation is no longer stored, so a new one was started.' });
  }
  const system = await systemPrompt(context);
  const toolbox = await openToolbox(context, {
    providerSearch: canSearch ? searchWith(ask) : undefined,
    functionTools: functions.tools,
  });
  const worker = { context, conversation, ask, system, toolbox, contextWindow: agent.context_window ?? contextWindow };
  const steering = new Steering();
  let turns = 0;
  const turn = async (prompt: string): Promise<TurnEnd> => {
    try {
      await beginTurn(worker, prompt, turns++ === 0);
      return await runTurn(worker, steering);
    } catch (error) {
      return signal.aborted ? { type: 'aborted' } : failureOf(error);
    }
  };
  return {
    turn: (prompt) => steering.during(() => withinGrace(turn(prompt), signal)),
    steer: (text) => steering.offer(text),
    close: () => toolbox.close(),
  };
}

function failureOf(error: unknown): TurnEnd {
  return error instanceof ProviderError
    ? { type: 'failure', reason: 'provider_error', error: error.message, quota: error.quota }
    : { type: 'failure', reason: 'agent_died', error: messageOf(error) };
}

function withinGrace(turn: Promise<TurnEnd>, signal: AbortSignal): Promise<TurnEnd> {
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
