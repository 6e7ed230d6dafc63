import type { DriverContext } from '../../../core/driver.ts';
import { effortOf, warnOfIgnoredEffort } from '../../shared/effort.ts';
import { ProviderError } from './failures.ts';
import type { Level, ModelRequest, ModelResponse } from './model.ts';
import type { RetryingModel } from './retries.ts';

/**
 * Adds the task's effort to every request. No provider says which levels a model has, so after a refusal the next
 * lower one is tried, and at last none. The first that works holds for the rest of the session.
 */
export function withEffort(model: RetryingModel, context: DriverContext): RetryingModel {
  const effort = effortOf(context);
  let levels: Level[] = effort === 'max' ? ['max', 'xhigh', 'high'] : [effort ?? []].flat();

  async function send([level, ...lower]: Level[], request: ModelRequest, onRetry?: () => void): Promise<ModelResponse> {
    let response: ModelResponse;
    try {
      response = await model({ ...request, effort: level }, onRetry);
    } catch (error) {
      if (!(level && error instanceof ProviderError && error.refusesEffort)) throw error;
      return send(lower, request, onRetry);
    }
    const wasTaken = level && !response.ignoredEffort;
    if (!wasTaken && levels.length > 0) warnOfIgnoredEffort(context, `${context.agent.model} does not take it`);
    levels = wasTaken ? [level, ...lower] : [];
    return response;
  }

  return effort ? (request, onRetry) => send(levels, request, onRetry) : model;
}
