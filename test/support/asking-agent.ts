import { join } from 'node:path';
import { FAKES } from './agents/fakes.ts';

/** A command that the fake Claude Code asks about. It adds `word` to the file `ran`. */
export const asked = (word) => `echo ${word} >> ran # ask`;

/** A script that runs the commands one by one, and answers with what came of each. */
export const running = (...commands) => [...commands.map((shell) => ({ shell })), ({ results }) => results.join('|')];

/** Adds the agent `asker`: a fake Claude Code on the model server, whose calls wait for approval. */
export function addAsker(world, { url }, approval_wait = '10m') {
  FAKES.claude.setUp(world, `${url}/v1`);
  const settings = { approval_wait, agents: { asker: { driver: 'claude' } } };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify(settings));
}
