import { expect } from 'vitest';
import { SERVER, test } from './desk.ts';

const kindOf = ({ agent }) => [agent.driver, agent.preset];

test.for(['copilot', 'qwen'])(
  'an entry named %s means that program only if its driver says so',
  async (name, { desk }) => {
    desk.install('claude', name);
    async function kindWith(entry) {
      desk.config({ agents: entry && { [name]: entry } });
      return kindOf(await desk.run({ agent: name }));
    }

    expect(await kindWith(undefined)).toEqual(['acp', name]);
    expect(await kindWith({ driver: name, model: 'mini' })).toEqual(['acp', name]);
    expect(await kindWith({ driver: 'acp', command: [name, '--acp'] })).toEqual(['acp', undefined]);
    expect(await kindWith({ command: [name, '-p'] })).toEqual(['command', undefined]);
    expect(await kindWith({ model: 'mini', base_url: SERVER })).toEqual(['builtin', undefined]);
    expect(await kindWith({ instructions: 'Be brief.' })).toEqual(['claude', undefined]);

    desk.config({ agents: { [name]: { model: 'mini', base_url: SERVER }, other: { driver: name } } });
    const { agent } = await desk.run({ agent: 'other' });
    expect([agent.preset, agent.model]).toEqual([name, undefined]);
  },
);
