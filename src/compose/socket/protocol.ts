// FORWARD
export * from '../task-socket.ts';
