import { newId } from '../core/ids.ts';
import { ASK_AGENT, type Definition } from '../tools/delegation/definitions.ts';
import { DELEGATE_AND_CONTROL, delegationTools } from '../tools/delegation/index.ts';
import type { Instance } from './instance.ts';
import type { AgentTool, Errand } from './types.ts';

/** The delegation tools, in the shape of the AI SDK. A model calls them, so they have an agent's rights. */
export function agentTools(instance: Instance): ReturnType<Errand['tools']> {
  return { delegate_task: agentTool(instance, DELEGATE_AND_CONTROL), ask_agent: agentTool(instance, ASK_AGENT) };
}

function agentTool(instance: Instance, { name, description, inputSchema }: Definition): AgentTool {
  const schema = () => structuredClone(inputSchema);
  return {
    description,
    inputSchema: {
      '~standard': {
        version: 1,
        vendor: 'errand',
        // The tool checks its own input, and forgives more than the schema says.
        validate: (value) => ({ value }),
        jsonSchema: { input: schema, output: schema },
      },
    },
    execute: (input, { abortSignal } = {}) =>
      instance.use('agent', async (delegation) => {
        const tool = delegationTools(delegation, { delegate: true, ask: true }).find((each) => each.name === name);
        if (!tool) throw new Error(`There is no tool called ${name}.`);
        const signal = AbortSignal.any([instance.closing, ...(abortSignal ? [abortSignal] : [])]);
        return (await tool.run(input, { key: newId(), signal, output() {} })).text;
      }),
  };
}
