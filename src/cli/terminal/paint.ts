// FORWARD
export * from '../terminal.ts';
