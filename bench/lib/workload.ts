import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { count } from './markdown.ts';

export const ORDINARY_TEXT = 'A line of ordinary text, about as long as a line of code.\n'.repeat(16);
const FILES = ['first.txt', 'second.txt'];
const CHUNKS = Array.from({ length: 199 }, (_, index) => ` word${index}`);

/**
 * The model's side of a fan-out: each subagent must read two files, one a turn, and is then sent 200 chunks.
 * No request is answered until `atOnce` subagents have made one, so that so many really are open together.
 */
export class Workload {
  #plan;
  #folder;
  /** One for each file. Only a real read can show it to the model. */
  #marks = FILES.map(() => randomUUID());
  #turnsTaken;
  #arrived = 0;
  #fault;
  #openGate;
  #gate = new Promise((resolve) => {
    this.#openGate = resolve;
  });
  firstRequestAt;

  constructor(plan) {
    this.#plan = plan;
    this.#turnsTaken = new Array(plan.subagents).fill(0);
  }

  /** Writes the files to read, and gives the path of the tasks file. */
  layOut(world) {
    this.#folder = world.cwd;
    for (const [index, name] of FILES.entries()) {
      world.write(name, `${ORDINARY_TEXT}${this.#marks[index]}\n`);
    }
    const tasks = this.#turnsTaken.map((_, index) => ({ goal: `Job ${index}: read ${FILES.join(' and ')}.` }));
    return world.write(join(world.root, 'tasks.json'), JSON.stringify({ concurrency: this.#plan.atOnce, tasks }));
  }

  /** A contender may retry after a refusal, so the first one is kept for `check`. */
  script = (request) =>
    this.#play(request).catch((fault) => {
      this.#fault ??= fault;
      this.#openGate();
      throw fault;
    });

  async #play({ prompt, turn, results, body, path }) {
    this.firstRequestAt ??= Date.now();
    const job = Number(/Job (\d+):/.exec(prompt)[1]);
    assert.equal(turn, this.#turnsTaken[job]++, 'a request was repeated');
    assert.ok(body.stream || path.endsWith(':streamGenerateContent'), 'the request is not for a stream');
    assert.ok(turn === 0 || results[turn - 1].includes(this.#marks[turn - 1]), `no file was read: ${results.at(-1)}`);
    if (turn === 0 && ++this.#arrived === this.#plan.atOnce) this.#openGate();
    await this.#gate;
    if (turn === FILES.length) return { text: answerTo(job), everyMs: this.#plan.everyMs };
    return { calls: [{ tool: 'read_file', args: { [pathParameter(body)]: join(this.#folder, FILES[turn]) } }] };
  }

  /** Throws unless every subagent took every turn, and its whole answer reached the parent. */
  check(answers) {
    assert.ifError(this.#fault);
    assert.equal(answers.length, this.#plan.subagents);
    for (const [job, answer] of answers.entries()) {
      assert.equal(answer, answerTo(job).join(''));
      assert.equal(this.#turnsTaken[job], FILES.length + 1);
    }
  }
}

export const planLabel = ({ subagents, everyMs }) => `N = ${count(subagents)}${everyMs ? ', paced' : ''}`;

const answerTo = (job) => [`Job${job}`, ...CHUNKS];

/** Each contender's own read tool has its own name for it, and each API its own form for a tool. */
function pathParameter({ tools }) {
  const functions = tools.flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool);
  const { parameters, input_schema, parametersJsonSchema } = functions.find(({ name }) => name === 'read_file');
  return Object.keys((parameters ?? input_schema ?? parametersJsonSchema).properties).find((name) =>
    name.endsWith('path'),
  );
}
