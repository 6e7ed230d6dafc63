import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Driver } from '../../core/driver.ts';
import type { Tool } from '../../core/tool.ts';
import { settleModel } from './settle-model.ts';

/** errand's own agent. `functions` are a library caller's, and serve only the tasks whose spec asks for them. */
export function createBuiltinDriver(functions: { model?: LanguageModelV3; tools?: Tool[] } = {}): Driver {
  return {
    name: 'builtin',
    presets: [{ name: 'builtin', driver: 'builtin' }],

    async prepare(entry, where) {
      const model = await settleModel(entry, where);
      return { ...entry, model, can: { steer: true, resume: true }, isProcess: false };
    },

    async open(context) {
      const { openSession } = await import('./session.ts');
      const wanted = context.spec.functions;
      const usesCallers = wanted?.model !== undefined && wanted.model === context.agent.model;
      return openSession(context, {
        model: usesCallers ? functions.model : undefined,
        tools: wanted?.tools ? functions.tools : undefined,
      });
    },
  };
}
