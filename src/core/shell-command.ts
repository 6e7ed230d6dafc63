// What errand reads from the shell command in a tool call.
import { isRecord, type Json } from './json.ts';

const WAITS_FOR_JOBS = /(?:^|[;&|({\n]|\b(?:then|do|else) ) {0,20}wait(?![\w=./-])|\bkill -0 |\btail .{0,40}--pid\b/;

/** The shell command that a tool call runs, if any. An MCP tool's `command` is only a message to its server. */
export function commandOf({ name, input }: { name: string; input: Json }): string | undefined {
  const command = isRecord(input) && !/^mcp|__/.test(name) ? (input.command ?? input.cmd) : undefined;
  return typeof command === 'string' ? command : undefined;
}

/** Whether a call starts a command in the background. Claude Code's driver keeps such a call open until the command ends. */
export function startsJob(call: { name: string; input: Json }): boolean {
  return commandOf(call) !== undefined && isRecord(call.input) && call.input.run_in_background === true;
}

/** Whether a command waits for background jobs to end. Their work is then its own. */
export function waitsForJobs(command: string): boolean {
  return WAITS_FOR_JOBS.test(command);
}
