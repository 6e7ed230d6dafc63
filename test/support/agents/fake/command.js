#!/usr/bin/env node
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Agent, appendEntry } from './agent.js';

const agent = new Agent(randomUUID(), {
  think: (thought) => process.stderr.write(thought),
  say: (said) => process.stdout.write(said),
  replied: (reply) => appendEntry(join(process.env.HOME, 'command.log'), reply),
  mayRun: () => process.stderr.write('Running a tool.\n'),
  ran: () => process.stderr.write('The tool is done.\n'),
});

await agent.turn(await text(process.stdin));
