import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SDK, temporalProgram } from './programs.ts';

const { Client, Connection } = createRequire(join(SDK, 'package.json'))('@temporalio/client');
let servers = 0;

/** A real Temporal server, whose data outlast a restart. */
export class TemporalServer {
  #folder = mkdtempSync(join(tmpdir(), 'errand-temporal-'));
  #process;
  port = 7000 + 100 * (process.env.VITEST_POOL_ID ?? 0) + ++servers;
  client = new Client({ connection: Connection.lazy({ address: `127.0.0.1:${this.port}` }) });

  async start() {
    const place = ['--ip', '0.0.0.0', '--port', String(this.port), '--db-filename', join(this.#folder, 'temporal.db')];
    const server = spawn(temporalProgram(), ['server', 'start-dev', '--headless', '--log-level', 'never', ...place], {
      env: { HOME: this.#folder },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    this.#process = server;
    // It prints its address once it is ready.
    await new Promise((resolve, reject) => {
      server.stdout.once('data', resolve);
      server.once('error', reject).once('exit', (code) => reject(new Error(`Temporal exited with ${code}.`)));
    });
  }

  get pid() {
    return this.#process.pid;
  }

  async kill() {
    if (this.#process?.kill('SIGKILL')) await once(this.#process, 'exit');
  }

  async destroy() {
    await this.kill();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  workflow(id) {
    return this.client.workflow.getHandle(id);
  }
}
