import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import type { SpawnRequest, TaskProcesses } from '../../core/processes.ts';

/** MCP over a child's stdio. The client's own transport would start a process that the task knows nothing of. */
export class ChildTransport implements Transport {
  onclose: Transport['onclose'];
  onerror: Transport['onerror'];
  onmessage: Transport['onmessage'];
  /** The end of the server's stderr. */
  complaint = '';
  readonly #processes: TaskProcesses;
  readonly #request: SpawnRequest;
  readonly #buffer = new ReadBuffer();
  #child: ChildProcessWithoutNullStreams | undefined;
  #ending: Promise<void> | undefined;

  constructor(processes: TaskProcesses, request: SpawnRequest) {
    this.#processes = processes;
    this.#request = request;
  }

  async start(): Promise<void> {
    const child = await this.#processes.spawn(this.#request);
    this.#child = child;
    child.stdout.on('data', (chunk: Buffer) => this.#receive(chunk));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.complaint = (this.complaint + text).slice(-2000);
    });
    child.stdin.on('error', (error) => this.onerror?.(error));
    // What the server started could keep its pipes open, and a call waiting.
    child.once('exit', () => this.close().catch(() => {}));
    child.once('close', () => this.onclose?.());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    if (!this.#child) return;
    this.#child.stdin.end();
    this.#ending ??= this.#processes.end(this.#child);
    await this.#ending;
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.complaint = 'It sent a message that is too large.';
      this.close().catch(() => {});
    }
    while (this.#deliverOne());
  }

  #deliverOne(): boolean {
    try {
      const message = this.#buffer.readMessage();
      if (message === null) return false;
      this.onmessage?.(message);
    } catch (error) {
      // Servers log to stdout by mistake. The next line may be a message again.
      if (error instanceof Error) this.onerror?.(error);
    }
    return true;
  }
}
