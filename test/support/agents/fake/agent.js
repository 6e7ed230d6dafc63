import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { perform } from './tricks.js';

const TOOLS = ['bash', 'write_file'].map((name) => ({ type: 'function', function: { name } }));

export class ModelError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * The loop that every fake agent program shares: it asks the scripted model at `FAKE_MODEL_URL` and runs its calls.
 * `face` tells the outside what happens, in one protocol's words.
 */
export class Agent {
  #steers = [];
  #busy = false;

  constructor(id, face) {
    this.face = face;
    this.file = join(process.env.HOME, '.fake-agent', `${id}.json`);
    this.messages = existsSync(this.file) ? JSON.parse(readFileSync(this.file, 'utf8')) : [];
  }

  get remembers() {
    return this.messages.length > 0;
  }

  instruct(content) {
    if (!this.remembers) this.messages.push({ role: 'system', content });
  }

  /** Adds a steer to the turn, before its next request. Returns false if no turn is running. */
  steer(content, heard) {
    if (this.#busy) this.#steers.push({ content, heard });
    return this.#busy;
  }

  async turn(prompt) {
    this.#busy = true;
    this.#remember({ role: 'user', content: prompt });
    try {
      for (;;) {
        const reply = await this.#ask();
        this.#remember({ role: 'assistant', content: reply.text });
        this.face.replied({ ...reply, calls: reply.calls.filter(({ name }) => name !== 'trick') });
        for (const call of reply.calls) this.#remember({ role: 'tool', content: await this.#run(call) });
        if (reply.calls.length === 0 && this.#steers.length === 0) return reply.text;
        for (const { content, heard } of this.#steers.splice(0)) {
          this.#remember({ role: 'user', content });
          heard();
        }
      }
    } finally {
      this.#busy = false;
    }
  }

  #remember(message) {
    this.messages.push(message);
    mkdirSync(dirname(this.file), { recursive: true });
    // A stop may kill the program in the middle of the write.
    writeFileSync(`${this.file}.new`, JSON.stringify(this.messages));
    renameSync(`${this.file}.new`, this.file);
  }

  async #ask() {
    const body = JSON.stringify({ model: 'fake', stream: true, tools: TOOLS, messages: this.messages });
    const sent = request(`${process.env.FAKE_MODEL_URL}/chat/completions`, { method: 'POST', agent: false });
    const [response] = await once(sent.end(body), 'response');
    if (response.statusCode !== 200) throw new ModelError(response.statusCode, await text(response));
    const reply = { text: '', calls: [] };
    this.face.asked?.();
    for await (const line of createInterface({ input: response })) {
      if (line.startsWith(':')) this.face.ping?.();
      if (line.startsWith('data: {')) this.#absorb(reply, JSON.parse(line.slice(6)));
    }
    return reply;
  }

  #absorb(reply, { choices, usage }) {
    const { content, reasoning_content, tool_calls: [call] = [] } = choices[0]?.delta ?? {};
    if (usage) reply.usage = { input: usage.prompt_tokens, output: usage.completion_tokens };
    if (reasoning_content) this.face.think(reasoning_content);
    if (content) this.face.say(content);
    reply.text += content ?? '';
    if (call?.id) reply.calls.push({ id: call.id, name: call.function.name });
    else if (call) reply.calls.at(-1).args = JSON.parse(call.function.arguments);
  }

  async #run({ id, name, args }) {
    if (name === 'trick') return JSON.stringify((await perform(args)) ?? null);
    const call = { id, ...args, path: args.path && resolve(args.path) };
    const allowed = await this.face.mayRun(call);
    let output = call.refusal ?? 'Refused.';
    if (allowed && call.path) output = writeFileSync(call.path, call.content) ?? 'Written.';
    else if (allowed) output = await shell(call.command);
    this.face.ran(call, output, !allowed);
    return output;
  }
}

export function appendEntry(file, entry) {
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, `${JSON.stringify(entry)}\n`);
}

/** Runs a command in a process session of its own, as every real agent does. */
function shell(command) {
  const child = spawn('bash', ['-c', `exec 2>&1; ${command}`], { detached: true, stdio: ['ignore', 'pipe', 'ignore'] });
  return text(child.stdout);
}
