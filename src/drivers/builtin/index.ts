import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Driver } from '../../core/driver.ts';
import type { Tool } from '../../core/tool.ts';
import { chooseModel } from './providers.ts';

/**
 * Drives errand's own agent. `functions` holds a library caller's model object and tools, which are used only for the
 * tasks whose spec asks for them.
 */
export function createBuiltinDriver(functions: { model?: LanguageModelV3; tools?: Tool[] } = {}): Driver {
  return {
    name: 'builtin',
    presets: [{ name: 'builtin', driver: 'builtin' }],

    async prepare(entry, where) {
      const model = await chooseModel(entry, where);
      return { ...entry, model, can: { steer: true, resume: true }, isProcess: false };
    },

    async open(context) {
      const { openSession } = await import('./session.ts');
      const wanted = context.spec.functions;
      const usesCallersModel = wanted?.model !== undefined && wanted.model === context.agent.model;
      return openSession(context, {
        model: usesCallersModel ? functions.model : undefined,
        tools: wanted?.tools ? functions.tools : undefined,
      });
    },
  };
}
