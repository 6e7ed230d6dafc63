// FORWARD
export * from './cluster/remote-task.ts';
