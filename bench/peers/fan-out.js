import { readFile } from 'node:fs/promises';

// Every peer is started as `PEER BASE_URL TASKS_FILE`, and prints its subagents' answers as one JSON list.
export const [baseURL, tasksFile] = process.argv.slice(2);
export const INSTRUCTIONS = 'Carry out the task with your tools, then report.';
export const READ_FILE = { name: 'read_file', description: 'Read a text file.' };

export const readText = ({ path }) => readFile(path, 'utf8');

export async function fanOut(subagent) {
  const { tasks } = JSON.parse(await readFile(tasksFile, 'utf8'));
  console.log(JSON.stringify(await Promise.all(tasks.map(({ goal }) => subagent(goal)))));
}
