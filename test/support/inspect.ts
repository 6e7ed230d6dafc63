import { join } from 'node:path';
import { identityOf, signalProcess } from '../../src/processes/identity.ts';
import { processTable } from '../../src/processes/process-table.ts';
import { connect } from '../../src/store/sqlite.ts';

// Looks at a world from outside errand, so that no dead runner is noticed and no outcome is marked as fetched.

export const storeFile = (world) => join(world.errandHome, 'store.db');

export function query(world, sql, ...values) {
  const connection = connect(storeFile(world));
  try {
    connection.exec('PRAGMA busy_timeout = 10000');
    return connection.prepare(sql).all(...values);
  } finally {
    connection.close();
  }
}

/** Stops processes while holding the store's write lock, so that none of them is frozen with it. */
export function freeze(world, ...identities) {
  const connection = connect(storeFile(world));
  try {
    connection.exec('PRAGMA busy_timeout = 10000; BEGIN IMMEDIATE');
    for (const identity of identities) signalProcess(identity, 'SIGSTOP');
  } finally {
    connection.close();
  }
}

export const statuses = (world) => query(world, 'SELECT status FROM tasks ORDER BY seq').map((row) => row.status);

/** Every live process that has this world's HOME, and so was started in it, with its parent and its task if any. */
export function processesIn(world) {
  const [homeOf, taskOf] = ['HOME', 'ERRAND_TASK_ID'].map((name) => processTable.variableReader(name));
  return processTable
    .list()
    .filter(({ pid, zombie }) => !zombie && homeOf(pid) === world.home)
    .map((entry) => ({ ...identityOf(entry), parent: entry.parent, taskId: taskOf(entry.pid) }));
}

/** The lines that commands have appended to a file so far. */
export const lines = (world, path) => (world.exists(path) ? world.read(path).split('\n').filter(Boolean) : []);
